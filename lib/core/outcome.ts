import { BlockException } from './block-exception.js';
import type { Outcome } from './call.js';

export type ErrorClass = abstract new (...args: never[]) => unknown;

interface WithStatus {
  readonly getStatus?: () => unknown;
  readonly status?: unknown;
  readonly statusCode?: unknown;
}

/** Tells a fault of the work, which breakers count, from a fault of the caller or a refusal further in. */
export function outcomeOfError(error: unknown, exceptionsToIgnore?: readonly ErrorClass[]): Outcome {
  try {
    const excused = error instanceof BlockException || isClientError(error);
    return excused || exceptionsToIgnore?.some((type) => error instanceof type) ? 'ignored' : 'error';
  } catch {
    // The call must exit even if the error, or the list, is too strange to be asked.
    return 'error';
  }
}

function isClientError(error: unknown): boolean {
  const http = (error ?? {}) as WithStatus;
  const status = typeof http.getStatus === 'function' ? http.getStatus() : (http.statusCode ?? http.status);
  return typeof status === 'number' && status >= 400 && status < 500;
}
