import { createHash } from 'node:crypto';

/** The key that all calls without a usable one share. */
export const NO_KEY = '';

export const LONGEST_KEY = 96;
const READABLE_PREFIX = 32;

/**
 * A value as a key. Values compare as text, so `2` and `"2"` are one key, and a long one is cut down to a
 * prefix and a digest. What has no text of its own (nothing, a list, a plain object) is `NO_KEY`.
 */
export function keyText(value: unknown, foldCase = false): string {
  const whole = typeof value === 'string' ? value : textOf(value);
  const text = foldCase ? whole.trim().toLowerCase() : whole;
  if (text.length <= LONGEST_KEY) return text;
  return `${text.slice(0, READABLE_PREFIX)}…${createHash('sha256').update(text).digest('base64url')}`;
}

/** A copy that is safe to keep: V8 holds on to the whole of a string for as long as a slice of it lives. */
export function detached(key: string): string {
  const shortestSlice = 13;
  return key.length < shortestSlice ? key : (JSON.parse(JSON.stringify(key)) as string);
}

function textOf(value: unknown): string {
  if (typeof value === 'number' || typeof value === 'bigint' || typeof value === 'boolean')
    return String(value);
  if (typeof value !== 'object' || value === null || Array.isArray(value)) return NO_KEY;
  // An id class such as ObjectId has a text of its own. Parsed JSON never does, as it cannot hold a function.
  const text =
    typeof value.toString === 'function' ? (value as { toString(): unknown }).toString() : undefined;
  return typeof text === 'string' && !text.startsWith('[object ') ? text : NO_KEY;
}
