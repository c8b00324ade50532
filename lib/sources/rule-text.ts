import { isFields } from '../core/rules/dialects.js';
import { RULE_KINDS, type RuleSet } from '../core/rules/schemas.js';
import type { SourceOptions, TextFormat } from './rule-source.js';
import { parseText } from './syntax.js';

export const MAX_BYTES = 5 * 1024 * 1024;

export function refuseIfTooLarge(bytes: number): void {
  if (bytes > MAX_BYTES) throw new Error('larger than the limit of 5 MB');
}

/** Reads a file or a reply to its end, and gives up as soon as it passes the limit. */
export async function readText(chunks: AsyncIterable<Uint8Array> | Iterable<Uint8Array>): Promise<string> {
  const received: Uint8Array[] = [];
  let size = 0;
  for await (const chunk of chunks) {
    refuseIfTooLarge((size += chunk.length));
    received.push(chunk);
  }
  return decodeText(Buffer.concat(received));
}

export function decodeText(bytes: Buffer): string {
  refuseIfTooLarge(bytes.length);
  const encoding = { fffe: 'utf-16le', feff: 'utf-16be' }[bytes.toString('hex', 0, 2)] ?? 'utf-8';
  try {
    return new TextDecoder(encoding, { fatal: true }).decode(bytes);
  } catch (cause) {
    throw new Error('not UTF-8 text; save it as UTF-8', { cause });
  }
}

export function formatOfText(text: string): TextFormat {
  return /^\s*[[{/]/.test(text) ? 'json' : 'yaml';
}

/** The rule set in a text. Its rules are not checked yet. Throws if there is none. */
export async function ruleSetIn(text: string, { kind, format }: SourceOptions): Promise<RuleSet> {
  // A text that came wrapped in another, or through the environment, still has its byte-order mark.
  const value = await parseText(text.replace(/^\uFEFF/, ''), format ?? formatOfText(text));
  if (value === undefined || value === null) throw new Error('empty; to clear its rules, write []');
  // Only an alias can make a value larger than its text.
  if (text.includes('*') && isLargerThan(value, MAX_BYTES)) {
    throw new Error('larger than the limit of 5 MB once its aliases are written out');
  }
  if (!Array.isArray(value)) {
    if (isFields(value)) return value;
    throw new Error(`holds no rules: expected a list, or an object with any of ${RULE_KINDS.join(', ')}`);
  }
  if (kind !== undefined) return { [kind]: value };
  if (value.length === 0) return {};
  throw new Error(
    `a bare list does not say what its rules are: set the kind option to one of ${RULE_KINDS.join(', ')}, or write { "flow": [...] }`,
  );
}

/** Counts a shared part each time that it is used. Stops at `limit`, so it ends even on a cycle. */
function isLargerThan(root: unknown, limit: number): boolean {
  const pending = [root];
  let size = 0;
  while (pending.length > 0 && size <= limit) {
    const value = pending.pop();
    if (typeof value === 'string') size += value.length;
    else if (Array.isArray(value)) {
      size += 2 * value.length;
      for (const member of value) pending.push(member);
    } else if (isFields(value)) {
      for (const key of Object.keys(value)) {
        size += key.length + 2;
        pending.push(value[key]);
      }
    }
  }
  return size > limit;
}
