import { isDeepStrictEqual } from 'node:util';
import { InvalidRulesError, LAYERS, parseRulesOrThrow, type Rules } from '../../core/index.js';
import { quote } from '../../core/rules/problems.js';
import { canonicalName } from '../../core/rules/resource-names.js';
import { RULE_OPTIONS, type SentinelResourceOptions } from '../decorators/resource-options.js';
import type { NestSentinel } from '../nest-sentinel.js';

interface Declared {
  readonly place: string;
  readonly rules: Partial<Rules>;
}

const KINDS = Object.keys(RULE_OPTIONS) as (keyof typeof RULE_OPTIONS)[];

/** Gathers the rules that decorators give. Methods that share a name must agree on them, or give none. */
export class DecoratorRules {
  private readonly byResource = new Map<string, Declared>();

  add(resource: string, options: SentinelResourceOptions, place: string): void {
    const lists = KINDS.map((kind) => [kind, options[RULE_OPTIONS[kind]] ?? []] as const);
    if (lists.every(([, list]) => list.length === 0)) return;
    const name = canonicalName(resource);
    const known = this.byResource.get(name);
    // Two routes may spell one resource differently, in the names of their parameters.
    const spelling = known ? firstResourceIn(known.rules) : resource;
    const written = lists.map(([kind, list]) => [
      kind,
      list.map((rule) => forResource(rule, spelling, place)),
    ]);
    const rules = parseRulesOrThrow(Object.fromEntries(written), `@SentinelResource on ${place}`);

    if (!known) this.byResource.set(name, { place, rules });
    else if (!isDeepStrictEqual(known.rules, rules)) {
      throw new Error(
        `${known.place} and ${place} are both the resource ${quote(resource)}, with different rules. ` +
          'Give the rules once, or give each method a name of its own',
      );
    }
  }

  loadInto(sentinel: NestSentinel): void {
    const declared = [...this.byResource.values()];
    const lists = KINDS.map((kind) => [kind, declared.flatMap<unknown>(({ rules }) => rules[kind] ?? [])]);
    // Only now is it known which names belong to a method that cannot wait.
    sentinel.rules.set(
      LAYERS.decorator,
      parseRulesOrThrow(Object.fromEntries(lists), '@SentinelResource', sentinel.vet),
    );
  }
}

/** Anything that is not a rule is left for the parser to report. */
function forResource(rule: { readonly resource?: string }, resource: string, place: string): unknown {
  if (typeof rule !== 'object' || rule === null) return rule;
  if (rule.resource !== undefined && canonicalName(String(rule.resource)) !== canonicalName(resource)) {
    throw new InvalidRulesError(`@SentinelResource on ${place}`, [
      { field: 'resource', value: rule.resource, message: `must be left out, or be ${quote(resource)}` },
    ]);
  }
  return { ...rule, resource };
}

function firstResourceIn(rules: Partial<Rules>): string {
  return KINDS.flatMap<{ resource: string }>((kind) => rules[kind] ?? [])[0]!.resource;
}
