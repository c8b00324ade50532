import type { Layer } from './layers.js';
import { canonicalName } from './resource-names.js';
import { SYSTEM_FIELDS, type KindedRule, type Rule, type RuleKind } from './schemas.js';

/** A rule in its layer, with what is needed to tell which other rules it competes with. */
export type ListedRule<Kind extends RuleKind = RuleKind> = KindedRule<Kind> & {
  readonly layer: Layer;
  /** The canonical resource name, or the pattern. Empty for a system rule. */
  readonly target: string;
  /** Set for `*` and regex rules, which apply to each resource that they match. */
  readonly pattern: RegExp | undefined;
  /** Two rules with the same target, aspect and key function limit the same thing. */
  readonly aspect: string;
};

/** Lists one layer's rules of one kind. Equal rules count once, and a system rule becomes one for each field. */
export function listRules(layer: Layer, kind: RuleKind, rules: readonly Rule[]): ListedRule[] {
  const single = kind === 'system' ? (rules as Rule<'system'>[]).flatMap(splitByField) : rules;
  const listed = single.map((rule) => listRule(layer, { kind, rule } as KindedRule));
  const repeats = new Set([...groupBy(listed, ({ target }) => target).values()].flatMap(repeatsAmong));
  return repeats.size === 0 ? listed : listed.filter((each) => !repeats.has(each));
}

/** Leaves out the rules that a higher layer replaces. All of `rivals` must apply to the same resource. */
export function withoutReplaced(rivals: readonly ListedRule[]): readonly ListedRule[] {
  if (rivals.length < 2) return rivals;
  const keyFunctions = [...new Set(rivals.map(keyFunctionOf))];
  const thingOf = (listed: ListedRule): string =>
    `${keyFunctions.indexOf(keyFunctionOf(listed))} ${listed.aspect}`;
  const topRanks = new Map<string, number>();
  for (const listed of rivals.filter(({ rule }) => !rule.dryRun)) {
    topRanks.set(thingOf(listed), Math.max(listed.layer.rank, topRanks.get(thingOf(listed)) ?? 0));
  }
  return rivals.filter((listed) => listed.layer.rank >= (topRanks.get(thingOf(listed)) ?? 0));
}

/** Two functions with the same source can read different things, so an aspect alone cannot tell them apart. */
export function keyFunctionOf({ kind, rule }: ListedRule): unknown {
  return kind === 'paramFlow' && typeof rule.key === 'function' ? rule.key : undefined;
}

export function groupBy<Item>(items: Iterable<Item>, keyOf: (item: Item) => string): Map<string, Item[]> {
  const groups = new Map<string, Item[]>();
  for (const item of items) {
    const key = keyOf(item);
    const group = groups.get(key);
    if (group) group.push(item);
    else groups.set(key, [item]);
  }
  return groups;
}

function listRule(layer: Layer, kinded: KindedRule): ListedRule {
  const { kind, rule } = kinded;
  let target = '';
  let pattern: RegExp | undefined;
  if (kind !== 'system') {
    if (rule.regex || rule.resource === '*')
      pattern = new RegExp(`^(?:${rule.regex ? rule.resource : '.*'})$`, 's');
    target = pattern ? rule.resource : canonicalName(rule.resource);
  }
  return { kind, rule, layer, target, pattern, aspect: aspectOf(kinded) } as ListedRule;
}

function aspectOf({ kind, rule }: KindedRule): string {
  switch (kind) {
    case 'flow': {
      const reference = rule.strategy === 'direct' ? '' : canonicalName(rule.refResource ?? '');
      return `flow ${rule.grade} ${rule.durationInSec} ${rule.strategy} ${rule.limitApp}\n${reference}`;
    }
    case 'paramFlow': {
      const key = rule.key === undefined ? `argument ${rule.paramIdx}` : `key ${String(rule.key)}`;
      return `paramFlow ${rule.grade} ${rule.durationInSec} ${key}`;
    }
    case 'degrade':
      return `degrade ${rule.grade}`;
    case 'authority':
      return `authority ${rule.strategy}`;
    case 'system':
      return `system ${SYSTEM_FIELDS.find((field) => rule[field] !== undefined)}`;
  }
}

function splitByField(rule: Rule<'system'>): Rule<'system'>[] {
  const { dryRun, enabled } = rule;
  const fields = SYSTEM_FIELDS.filter((field) => rule[field] !== undefined);
  return fields.map((field) => ({ [field]: rule[field], dryRun, enabled }));
}

function repeatsAmong(sameTarget: ListedRule[]): ListedRule[] {
  if (sameTarget.length < 2) return [];
  const firsts = new Map<string, ListedRule>();
  return sameTarget.filter((listed) => {
    const text = JSON.stringify(listed.rule) + listed.aspect;
    const first = firsts.get(text);
    if (first === undefined) firsts.set(text, listed);
    return first !== undefined && keyFunctionOf(first) === keyFunctionOf(listed);
  });
}
