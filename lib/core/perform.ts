import type { CallOptions } from './call.js';
import type { Entry } from './entry.js';
import { outcomeOfError, type ErrorClass } from './outcome.js';

export interface RunOptions extends CallOptions {
  /** Drops the call if it is still waiting. Work that has started keeps its slot until it ends. */
  readonly signal?: AbortSignal;
  /** Errors that breakers do not count. */
  readonly exceptionsToIgnore?: readonly ErrorClass[];
}

export type Work<Result> = () => Result | PromiseLike<Result>;

/** Does an admitted call's work, and exits with its outcome. Bound functions cost `run` less than `async` or closures. */
export function perform<Result>(entry: Entry, work: Work<Result>): Result | Promise<Result> {
  try {
    optionsOf(entry).signal?.throwIfAborted();
    const result = work();
    if (!isThenable(result)) return (succeed<Result>).call(entry, result);
    return Promise.resolve(result).then((succeed<Result>).bind(entry), fail.bind(entry));
  } catch (error) {
    return fail.call(entry, error);
  }
}

export function isThenable<Result>(value: Result | PromiseLike<Result>): value is PromiseLike<Result> {
  return typeof (value as Partial<PromiseLike<Result>> | null | undefined)?.then === 'function';
}

function succeed<Result>(this: Entry, result: Result): Result {
  this.exit(optionsOf(this).signal?.aborted ? 'cancelled' : 'success');
  return result;
}

function fail(this: Entry, error: unknown): never {
  const { signal, exceptionsToIgnore } = optionsOf(this);
  this.exit(signal?.aborted ? 'cancelled' : outcomeOfError(error, exceptionsToIgnore));
  throw error;
}

function optionsOf(entry: Entry): RunOptions {
  return entry.options;
}
