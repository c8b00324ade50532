import { randomInt } from 'node:crypto';

/** One for each half of a fingerprint. They are random, so callers cannot choose names that share one. */
export const FIRST_FACTOR = randomInt(2 ** 32) | 1;
export const SECOND_FACTOR = randomInt(2 ** 32) | 1;
/** No character has this code. */
const END_OF_TEXT = 0x10000;

/** Half a fingerprint of `text`, or of the text that gave `before` and then `text`. */
export function hashOf(text: string, factor: number, before = factor): number {
  let hash = before;
  for (let i = 0; i < text.length; i++) hash = mix(hash, text.charCodeAt(i), factor);
  return mix(hash, END_OF_TEXT, factor);
}

function mix(hash: number, code: number, factor: number): number {
  const product = Math.imul(hash ^ code, factor);
  return product ^ (product >>> 16);
}
