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
  if (typeof error !== 'object' || error === null) return 'error';
  if (error instanceof BlockException || exceptionsToIgnore?.some((type) => error instanceof type))
    return 'ignored';
  const http: WithStatus = error;
  const status = typeof http.getStatus === 'function' ? http.getStatus() : (http.statusCode ?? http.status);
  return typeof status === 'number' && status >= 400 && status < 500 ? 'ignored' : 'error';
}
