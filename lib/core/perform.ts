import type { CallOptions } from './call.js';
import type { Entry } from './entry.js';
import { outcomeOfError, type ErrorClass } from './outcome.js';

export interface RunOptions extends CallOptions {
  /** Drops the call if it is still waiting. Work that has started keeps its slot until it ends. */
  readonly signal?: AbortSignal;
  /** Errors that breakers do not count. */
  readonly exceptionsToIgnore?: readonly ErrorClass[];
}

/** Does an admitted call's work, and exits with its outcome. Not `async`, which would add a tenth to the cost of `run`. */
export function perform<Result>(
  entry: Entry,
  work: () => Result | PromiseLike<Result>,
  { signal, exceptionsToIgnore }: RunOptions,
): Promise<Result> {
  const succeed = (result: Result): Result => {
    entry.exit(signal?.aborted ? 'cancelled' : 'success');
    return result;
  };
  const fail = (error: unknown): never => {
    entry.exit(signal?.aborted ? 'cancelled' : outcomeOfError(error, exceptionsToIgnore));
    throw error;
  };
  try {
    signal?.throwIfAborted();
    return Promise.resolve(work()).then(succeed, fail);
  } catch (error) {
    return fail(error);
  }
}
