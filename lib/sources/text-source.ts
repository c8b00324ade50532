import { concatMap, defer, distinctUntilChanged, type Observable } from 'rxjs';
import type { RuleSet } from '../core/rules/schemas.js';
import { asError, type RuleSource, type SourceOptions } from './rule-source.js';
import { formatOfText, ruleSetIn } from './rule-text.js';

/** Makes a source out of the successive texts of a file, a URL or a key. A text that has not changed costs nothing. */
export function textSource(texts: Observable<string | Error>, options: SourceOptions): RuleSource {
  const source = defer(() => {
    let lastWhole = '';
    const read = async (text: string): Promise<RuleSet> => {
      const ruleSet = await ruleSetIn(text, options);
      if ((options.format ?? formatOfText(text)) === 'yaml') refuseIfCutShort(text, lastWhole);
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
  if (hasEndMarker(former) && !hasEndMarker(text)) {
    throw new Error('half-written: its last line, "...", is missing');
  }
  if (text.length >= former.length || text.endsWith('\n') || !former.endsWith('\n')) return;
  // Whoever deletes the last rules by hand may take the final line break with them, but leaves a whole line.
  const lastLine = text.slice(text.lastIndexOf('\n') + 1).trimEnd();
  const similar = former.split('\n').filter((line) => line.startsWith(lastLine));
  const isWholeLine = former.startsWith(text)
    ? /[\r\n]/.test(former[text.length]!)
    : similar.length === 0 || similar.some((line) => line.trimEnd() === lastLine);
  if (!isWholeLine) {
    throw new Error(
      'half-written: it stops in the middle of a line. If it is whole, end it with a line break',
    );
  }
}

function hasEndMarker(text: string): boolean {
  return text.trimEnd().endsWith('\n...');
}
