import { unwatchFile, watchFile } from 'node:fs';
import { resolve } from 'node:path';
import { fileURLToPath } from 'node:url';
import { concat, defer, delayWhen, Observable, repeat, switchMap, takeWhile } from 'rxjs';
import { quote } from '../core/rules/problems.js';
import { pause } from './pause.js';
import { formatOfFile, readRuleFile } from './rule-file.js';
import { asError, isError, type RuleSource, type SourceOptions } from './rule-source.js';
import { checkOptions, commonOptions } from './source-options.js';
import { textSource } from './text-source.js';

export type FileSourceOptions = SourceOptions;

const WATCH_MS = 100;
/** What was read counts only if the file then stays as it is for this long, so a write in progress is never used. */
const SETTLE_MS = 250;
const RETRY_MS = 1000;

/** Rules from a JSON or YAML file, read again whenever it changes. The file need not exist yet. */
export function fileSource(file: string | URL, options: FileSourceOptions = {}): RuleSource {
  if (!file) throw new TypeError(`fileSource needs a path, got ${quote(file)}`);
  checkOptions('fileSource', commonOptions, options);
  const given = typeof file === 'string' ? file : fileURLToPath(file);
  const path = resolve(given);

  const read = defer(() => readRuleFile(path).catch(asError));
  // Some failures, such as too many open files, pass without any change to the file.
  const settledText = read.pipe(
    delayWhen(() => pause(SETTLE_MS)),
    repeat({ delay: () => pause(RETRY_MS) }),
    takeWhile((text): boolean => isError(text), true),
  );
  // The app is waiting for the first text, so that one is not held back.
  const texts = concat(read, versionsOf(path).pipe(switchMap(() => settledText)));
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
