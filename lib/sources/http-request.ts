import { unescape } from 'node:querystring';
import { asError, reasonOf } from './rule-source.js';
import { within } from './within.js';

/** Runs one request, which ends with its reply, after `timeoutMs`, or on `closing`. */
export async function exchange<Result>(
  send: (signal: AbortSignal) => Promise<Result>,
  timeoutMs: number,
  closing: AbortSignal,
): Promise<Result> {
  closing.throwIfAborted();
  // Not `AbortSignal.any`: on Node 20, `closing` would keep a trace of every request.
  const request = new AbortController();
  const abort = (): void => request.abort();
  closing.addEventListener('abort', abort);
  try {
    return await within(timeoutMs, send(request.signal));
  } catch (error) {
    throw withCause(error);
  } finally {
    closing.removeEventListener('abort', abort);
    // Drops whatever is left of a late, large or unwanted reply.
    abort();
  }
}

/** A URL's user and password as headers. `fetch` would refuse the URL itself, with an error that quotes them. */
export function credentialsIn({ username, password }: URL): Headers {
  const credentials = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return new Headers(username || password ? { authorization: `Basic ${credentials}` } : {});
}

/** `fetch` says only "fetch failed" or "terminated", and keeps the reason in `cause`. */
function withCause(thrown: unknown): Error {
  const error = asError(thrown);
  if (error.name !== 'TypeError' || error.cause === undefined) return error;
  return new Error(`the request failed: ${reasonOf(asError(error.cause))}`);
}
