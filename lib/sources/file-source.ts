import { unwatchFile, watchFile } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  concat,
  debounce,
  defer,
  distinctUntilChanged,
  Observable,
  repeat,
  switchMap,
  takeWhile,
} from 'rxjs';
import { quote } from '../core/rules/problems.js';
import { pause } from './pause.js';
import { formatOfFile, readRuleFile } from './rule-file.js';
import { asError, isError, type RuleSource, type SourceOptions } from './rule-source.js';
import { checkOptions, commonOptions } from './source-options.js';
import { textSource } from './text-source.js';

export type FileSourceOptions = SourceOptions;

const WATCH_MS = 100;
/** What was read counts only if the text then stays as it is for this long, so a write in progress is never used. */
const SETTLE_MS = 250;
const REREAD_MS = 1000;
/** Some file systems keep times to a second or two, and there a second save of the same size looks like no change. */
const REREADS = 2;

/** Rules from a JSON or YAML file, read again whenever it changes. The file need not exist yet. */
export function fileSource(file: string | URL, options: FileSourceOptions = {}): RuleSource {
  if (!file) throw new TypeError(`fileSource needs a path, got ${quote(file)}`);
  checkOptions('fileSource', commonOptions, options);
  const given = typeof file === 'string' ? file : fileURLToPath(file);
  const path = resolve(given);

  const read = defer(() => readRuleFile(path).catch(asError));
  // Some failures, such as too many open files, pass without any change to the file.
  const readUntilSure = read.pipe(
    repeat({ delay: () => pause(REREAD_MS) }),
    takeWhile((text, rereads): boolean => isError(text) || rereads < REREADS, true),
  );
  const settledTexts = versionsOf(path).pipe(
    switchMap(() => readUntilSure),
    distinctUntilChanged(),
    debounce(() => pause(SETTLE_MS)),
  );
  // The app is waiting for the first text, so that one is not held back.
  const texts = concat(read, settledTexts);
  return textSource(texts, {
    ...options,
    format: options.format ?? formatOfFile(path),
    name: options.name ?? given,
  });
}

/**
 * Emits at once, and on each change. Polling the path, unlike watching an inode, sees through an editor's rename,
 * a ConfigMap's symlink swap, a network mount and a folder that is made later.
 */
function versionsOf(path: string): Observable<void> {
  return new Observable((subscriber) => {
    const changed = (): void => subscriber.next();
    watchFile(path, { interval: WATCH_MS, persistent: false }, changed);
    changed();
    return () => unwatchFile(path, changed);
  });
}
