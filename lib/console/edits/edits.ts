import { createHash, randomUUID } from 'node:crypto';
import { z } from 'zod';
import { LAYERS } from '../../core/rules/layers.js';
import { listRules } from '../../core/rules/listed-rule.js';
import { parseRulesOrThrow } from '../../core/rules/parse-rules.js';
import { RULE_KINDS } from '../../core/rules/schemas.js';
import type { Sentinel } from '../../core/sentinel.js';
import type { Change, Forced, PlainRules } from '../api-types.js';
import { difference } from './difference.js';
import { plainRule } from './plain-rules.js';

/** The stored format, which docs/console.md describes. Any change that an older release would misread needs a new one. */
export const FORMAT_VERSION = '1';
const CHANGES_KEPT = 50;
/** In characters of JSON. One rule can list thousands of values, and every edit sends the whole to every instance. */
const ROOM_FOR_CHANGES = 1_000_000;
const RULES_LISTED = 20;

/** What people have set in the console. */
export interface Content {
  readonly rules: PlainRules;
  readonly breakers: readonly { readonly resource: string; readonly state: Forced }[];
}

export interface Edits extends Content {
  /** Names each history that these edits descend from. A history begins with the first edit made on an empty store. */
  readonly lineage: readonly string[];
  /** Newest first. The first has the revision and the time of the whole. */
  readonly changes: readonly Change[];
}

export const NO_EDITS: Edits = { rules: {}, breakers: [], lineage: [], changes: [] };

const rule = z.record(z.string(), z.unknown());
const changedRules = z.array(z.object({ kind: z.enum(RULE_KINDS), layer: z.string(), rule }));
const anyState = z.enum(['open', 'closed', 'auto']);

const editsSchema: z.ZodType<Edits> = z.object({
  rules: z.partialRecord(z.enum(RULE_KINDS), z.array(rule)),
  breakers: z.array(z.object({ resource: z.string().min(1), state: z.enum(['open', 'closed']) })),
  lineage: z.array(z.string()).min(1),
  changes: z
    .array(
      z.object({
        revision: z.string().min(1),
        atMs: z.number(),
        by: z.string(),
        before: changedRules,
        after: changedRules,
        unlisted: z.number(),
        breakers: z.array(z.object({ resource: z.string(), before: anyState, after: anyState })),
      }),
    )
    .min(1),
});

export function readEdits(text: string): Edits {
  const { data, error } = editsSchema.safeParse(JSON.parse(text));
  if (error) throw new Error(z.prettifyError(error));
  parseRulesOrThrow(data.rules, 'the stored edits');
  return data;
}

export function revisionOf({ changes }: Edits): string {
  return changes[0]?.revision ?? '';
}

export function etagOf(value: unknown): string {
  return `"${createHash('sha256').update(JSON.stringify(value)).digest('base64url').slice(0, 22)}"`;
}

/** The edits after one more change. Its time is after the last one's even if this instance's clock is behind. */
export function revised(edits: Edits, { rules, breakers }: Content, by: string, sentinel: Sentinel): Edits {
  const { before, after, breakers: forced } = difference(edits, { rules, breakers }, sentinel.rules);
  const change: Change = {
    revision: randomUUID(),
    atMs: Math.max(Math.floor(sentinel.clock.now()), timeOf(edits) + 1),
    by,
    before: before.slice(0, RULES_LISTED),
    after: after.slice(0, RULES_LISTED),
    unlisted: Math.max(before.length - RULES_LISTED, 0) + Math.max(after.length - RULES_LISTED, 0),
    breakers: forced,
  };
  const lineage = edits.lineage.length > 0 ? edits.lineage : [change.revision];
  return { rules, breakers, lineage, changes: [change, ...newestThatFit(edits.changes)] };
}

function newestThatFit(changes: readonly Change[]): Change[] {
  let room = ROOM_FOR_CHANGES;
  return changes.slice(0, CHANGES_KEPT - 1).filter((change) => (room -= JSON.stringify(change).length) >= 0);
}

/**
 * Which edits stand when an instance and Redis differ. Of one history the later stands, so a Redis that was emptied or
 * rolled back is put right. Two histories (someone edited through a new instance while Redis was empty) are joined.
 */
export function reconciled(held: Edits, stored: Edits, sentinel: Sentinel): Edits {
  const [earlier, later] = timeOf(held) > timeOf(stored) ? [stored, held] : [held, stored];
  if (earlier === NO_EDITS || earlier.lineage.some((id) => later.lineage.includes(id))) return later;

  const [old, fresh] = [earlier, later].map(({ rules }) => parseRulesOrThrow(rules, 'the console'));
  const rules: PlainRules = {};
  for (const kind of RULE_KINDS) {
    const [olds, freshes] = [old, fresh].map((each) => listRules(LAYERS.console, kind, each?.[kind] ?? []));
    const taken = new Set(freshes!.map(({ target, aspect }) => `${target}\n${aspect}`));
    const kept = [...olds!.filter(({ target, aspect }) => !taken.has(`${target}\n${aspect}`)), ...freshes!];
    if (kept.length > 0) rules[kind] = kept.map((listed) => plainRule(kind, listed.rule));
  }
  const forced = new Map([...earlier.breakers, ...later.breakers].map((each) => [each.resource, each]));
  const both = {
    ...later,
    lineage: [...earlier.lineage, ...later.lineage],
    changes: [...later.changes, ...earlier.changes],
  };
  return revised(
    both,
    { rules, breakers: [...forced.values()] },
    'recovery after Redis lost its data',
    sentinel,
  );
}

function timeOf({ changes }: Edits): number {
  return changes[0]?.atMs ?? -1;
}
