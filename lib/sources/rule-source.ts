import { types } from 'node:util';
import type { Observable } from 'rxjs';
import type { RuleKind, RuleSet } from '../core/rules/schemas.js';

/**
 * Emits a source's whole rule set each time it changes. To report a fault and carry on, it emits an `Error`.
 * `name` is what logs and the console call it.
 */
export type RuleSource = Observable<RuleSet | Error> & { readonly name?: string };

export type TextFormat = 'json' | 'yaml';

export interface SourceOptions {
  /** The kind of the rules, if they are one bare list as Java Sentinel keeps them. */
  readonly kind?: RuleKind;
  /** Default: by the file's extension, or else JSON if the text starts like JSON. */
  readonly format?: TextFormat;
  /** What logs and the console call this source. */
  readonly name?: string;
}

/** Node's own errors fail `instanceof` inside Jest's sandbox. */
export function isError(value: unknown): value is Error {
  return value instanceof Error || types.isNativeError(value);
}

export function asError(thrown: unknown): Error {
  return isError(thrown) ? thrown : new Error(String(thrown));
}

/** Node's error for a name whose every address refuses has a code, and no message. */
export function reasonOf({ message, code, name }: NodeJS.ErrnoException): string {
  return message || code || name;
}
