import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import * as yaml from 'js-yaml';
import * as jsonc from 'jsonc-parser';
import { locate } from './locate.cjs';
import type { TextFormat } from './rule-source.js';

/** Text up to this length parses in a few milliseconds. */
const LONGEST_PARSED_IN_PLACE = 64 * 1024;
const WORKER_HEAP_MB = 512;

/** Turns JSON (with comments) or YAML into a value. A long text is parsed on another thread, so requests go on. */
export async function parseText(text: string, format: TextFormat): Promise<unknown> {
  if (text.length <= LONGEST_PARSED_IN_PLACE) {
    return format === 'json' ? parseJson(jsonc, text) : parseYaml(yaml, text);
  }
  const [parse, library] = format === 'json' ? [parseJson, 'jsonc-parser'] : [parseYaml, 'js-yaml'];
  const worker = new Worker(
    `const { parentPort, workerData } = require('node:worker_threads');
     parentPort.postMessage((${String(parse)})(require(workerData.library), workerData.text));`,
    {
      eval: true,
      // The app's own preloads and loaders have no business there.
      execArgv: [],
      env: {},
      workerData: { library: locate(library), text },
      resourceLimits: { maxOldGenerationSizeMb: WORKER_HEAP_MB },
    },
  );
  const [value] = (await once(worker, 'message')) as [unknown];
  return value;
}

// The two parsers travel to the worker as source text, so they use nothing but their parameters.

/* istanbul ignore next */
function parseJson(library: typeof jsonc, text: string): unknown {
  const options = { allowTrailingComma: true, allowEmptyContent: true };
  const keysOfOpen: Set<string>[] = [];
  const refuse = (reason: string, line: number, column: number): never => {
    throw new Error(`not valid JSON at line ${line + 1}, column ${column + 1}: ${reason}`);
  };
  const open = (_offset: number, _length: number, line: number, column: number): void => {
    if (keysOfOpen.push(new Set()) > 20) refuse('nested too deeply', line, column);
  };
  const close = (): void => void keysOfOpen.pop();
  // On its own, `parse` would skip over errors, and let the last of two equal keys win.
  const strictness: jsonc.JSONVisitor = {
    onObjectBegin: open,
    onArrayBegin: open,
    onObjectEnd: close,
    onArrayEnd: close,
    onObjectProperty: (key, _offset, _length, line, column) => {
      if (keysOfOpen.at(-1)!.has(key)) refuse('duplicated key', line, column);
      keysOfOpen.at(-1)!.add(key);
    },
    onError: (code, offset, length, line, column) => {
      const reason = library.printParseErrorCode(code).replace(/\B[A-Z]/g, ' $&');
      const found =
        length > 0 ? JSON.stringify(text.slice(offset, offset + Math.min(length, 12))) : 'the end';
      refuse(`${reason.toLowerCase()}, at ${found}`, line, column);
    },
  };
  library.visit(text, strictness, options);
  return library.parse(text, [], options);
}

/* istanbul ignore next */
function parseYaml(library: typeof yaml, text: string): unknown {
  // A name such as 007 or 1.10 stays as written. Fields that want a number or a switch take one as text too.
  const losslessNumber = library.defineScalarTag('tag:yaml.org,2002:float', {
    implicit: true,
    resolve: (written) => (String(Number(written)) === written ? Number(written) : library.NOT_RESOLVED),
    identify: () => false,
  });
  const schema = library.FAILSAFE_SCHEMA.withTags(library.nullCoreTag, library.mergeTag, losslessNumber);
  let documents: unknown[];
  try {
    documents = library.loadAll(text, { schema, maxDepth: 20, maxTotalMergeKeys: 500_000 });
  } catch (error) {
    if (!(error instanceof library.YAMLException)) throw error;
    const place = error.mark ? ` at line ${error.mark.line + 1}, column ${error.mark.column + 1}` : '';
    const hint = error.reason.includes('alias node') ? '; if * is a name, put it in quotes' : '';
    // eslint-disable-next-line preserve-caught-error -- it holds the whole text, which may be a page of secrets
    throw new Error(`not valid YAML${place}: ${error.reason.slice(0, 200).replace(/\s+/g, ' ')}${hint}`);
  }
  const [first, ...others] = documents.filter((document) => document !== null);
  if (others.length > 0) throw new Error('holds several YAML documents; join them into one');
  return first;
}
