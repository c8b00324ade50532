import { unescape } from 'node:querystring';
import { asError } from './rule-source.js';

/** A URL's user and password as headers. `fetch` would refuse the URL itself, with an error that quotes them. */
export function credentialsIn({ username, password }: URL): Headers {
  const credentials = Buffer.from(unescape(`${username}:${password}`)).toString('base64');
  return new Headers(username || password ? { authorization: `Basic ${credentials}` } : {});
}

/** `fetch` says only "fetch failed" or "terminated", and keeps the reason in `cause`. */
export function withCause(thrown: unknown): Error {
  const error = asError(thrown);
  if (error.name !== 'TypeError' || error.cause === undefined) return error;
  const { message, code } = asError(error.cause) as NodeJS.ErrnoException;
  return new Error(`the request failed: ${message || code}`);
}
