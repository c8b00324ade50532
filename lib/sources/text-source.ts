import { concatMap, defer, distinctUntilChanged, type Observable } from 'rxjs';
import type { RuleSet } from '../core/rules/schemas.js';
import { asError, type RuleSource, type SourceOptions } from './rule-source.js';
import { formatOfText, ruleSetIn } from './rule-text.js';

const END_MARKER = /^\.\.\.(\s|$)/m;

/** Makes a source out of the successive texts of a file, a URL or a key. A text that has not changed costs nothing. */
export function textSource(texts: Observable<string | Error>, options: SourceOptions): RuleSource {
  const source = defer(() => {
    let lastWhole = '';
    const read = async (text: string): Promise<RuleSet> => {
      const ruleSet = await ruleSetIn(text, options);
      // A text in brackets shows by itself that it is whole.
      if (formatOfText(text) === 'yaml') refuseIfCutShort(text, lastWhole);
      lastWhole = text;
      return ruleSet;
    };
    return texts.pipe(
      distinctUntilChanged(),
      concatMap(async (text) => (typeof text === 'string' ? read(text).catch(asError) : text)),
    );
  });
  return Object.assign(source, { name: options.name });
}

/** Unlike JSON, the first half of a YAML text is usually valid. Only the version before it can show that it is a half. */
function refuseIfCutShort(text: string, former: string): void {
  if (END_MARKER.test(former) && !END_MARKER.test(text)) {
    throw new Error('half-written: its end marker is missing. If it is whole, end it with a line of "..."');
  }
  if (stopsInsideALine(text, former)) {
    throw new Error(
      'half-written: it stops in the middle of a line. If it is whole, end it with a line break',
    );
  }
}

/** Whether the text has lost its final line break, and its last rule reads as it did up to the middle of a line. */
function stopsInsideALine(text: string, former: string): boolean {
  if (text.length >= former.length || text.endsWith('\n') || !former.endsWith('\n')) return false;
  const ending = former.startsWith(text) ? text : text.slice(Math.max(0, text.lastIndexOf('- ')));
  return former.includes(ending) && !former.includes(`${ending}\n`) && !former.includes(`${ending}\r`);
}
