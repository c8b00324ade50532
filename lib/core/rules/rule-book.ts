import type { Layer } from './layers.js';
import { groupBy, keyFunctionOf, listRules, withoutReplaced, type ListedRule } from './listed-rule.js';
import { namesFor } from './resource-names.js';
import { RULE_KINDS, type Rule, type RuleKind, type Rules } from './schemas.js';

/** A rule of any layer, and whether a higher one has taken its place. */
export type RuleStatus = ListedRule & {
  /** False once it is replaced or disabled. */
  readonly inForce: boolean;
  /** The lower layers' rules that it replaces. */
  readonly overrides: readonly ListedRule[];
};

/** Holds the rules of every layer, and answers which of them are in force. */
export class RuleBook {
  /** The rules in force that are not tied to one resource's calls: system rules and relate rules. */
  spanning: readonly ListedRule[] = [];
  private readonly layers = new Map<number, Map<RuleKind, ListedRule[]>>();
  private everyRule: ListedRule[] = [];
  private byName = new Map<string, ListedRule[]>();
  private byPattern = new Map<string, ListedRule[]>();

  constructor(private readonly onChange: (layer: Layer, added: readonly ListedRule[]) => void) {}

  /** Replaces, in one layer, the kinds that `rules` names. */
  set(layer: Layer, rules: Partial<Rules>): void {
    const kinds = this.layers.get(layer.rank) ?? new Map<RuleKind, ListedRule[]>();
    this.layers.set(layer.rank, kinds);
    const named = RULE_KINDS.filter((kind) => rules[kind] !== undefined);
    for (const kind of named) kinds.set(kind, listRules(layer, kind, rules[kind]!));
    this.index();
    this.onChange(layer, concat(named.map((kind) => kinds.get(kind)!)));
  }

  /** One layer's own rules, in force or not. */
  of(layer: Layer): Rules {
    return byKind(this.everyRule.filter((listed) => listed.layer.rank === layer.rank));
  }

  inForce(): Rules {
    const standing = this.standing(this.everyRule);
    return byKind(this.everyRule.filter((listed) => listed.rule.enabled && standing.has(listed)));
  }

  /** Every rule of every layer, lowest layer first. */
  list(): RuleStatus[] {
    const standing = this.standing(this.everyRule);
    // A bare path and the routes on that path fall into one group.
    const thingOf = ({ aspect, pattern, target }: ListedRule): string =>
      `${aspect}\n${pattern ? `~${target}` : `=${namesFor(target).at(-1)}`}`;
    const alike = groupBy(this.everyRule, thingOf);
    return this.everyRule.map((listed) => ({
      ...listed,
      inForce: listed.rule.enabled && standing.has(listed),
      overrides: alike.get(thingOf(listed))!.filter((lower) => replaces(listed, lower)),
    }));
  }

  /** The rules in force for one resource: its own, then those of the patterns that match it. */
  matching(resource: string): ListedRule[] {
    const groups = [this.naming(resource)];
    for (const group of this.byPattern.values()) if (group[0]?.pattern?.test(resource)) groups.push(group);
    return groups.flatMap(withoutReplaced).filter(({ rule }) => rule.enabled);
  }

  /** The rules of all layers that name this resource, as opposed to matching it by a pattern. */
  naming(resource: string): ListedRule[] {
    return namesFor(resource).flatMap((name) => this.byName.get(name) ?? []);
  }

  some(test: (listed: ListedRule) => boolean): boolean {
    return this.everyRule.some((listed) => listed.rule.enabled && test(listed));
  }

  private index(): void {
    const lowestFirst = [...this.layers].sort(([a], [b]) => a - b);
    this.everyRule = concat(lowestFirst.flatMap(([, kinds]) => [...kinds.values()]));
    const targetOf = ({ target }: ListedRule): string => target;
    this.byName = groupBy(
      this.everyRule.filter(({ pattern, kind }) => !pattern && kind !== 'system'),
      targetOf,
    );
    this.byPattern = groupBy(
      this.everyRule.filter(({ pattern }) => pattern),
      targetOf,
    );

    const spanning = this.everyRule.filter(
      ({ kind, rule }) => kind === 'system' || (kind === 'flow' && rule.strategy === 'relate'),
    );
    const standing = this.standing(spanning);
    this.spanning = spanning.filter((listed) => listed.rule.enabled && standing.has(listed));
  }

  /** A set that holds those of `rules` which no higher layer replaces. */
  private standing(rules: readonly ListedRule[]): Set<ListedRule> {
    const standing = new Set<ListedRule>();
    for (const group of groupBy(rules, ({ pattern, target }) => `${pattern ? '~' : '='}${target}`).values()) {
      const first = group[0]!;
      for (const listed of withoutReplaced(this.rivalsOf(first))) {
        if (listed.target === first.target) standing.add(listed);
      }
    }
    return standing;
  }

  private rivalsOf({ kind, pattern, target }: ListedRule): readonly ListedRule[] {
    if (kind === 'system') return this.everyRule.filter((listed) => listed.kind === 'system');
    return pattern ? this.byPattern.get(target)! : this.naming(target);
  }
}

/** For two rules that limit the same thing, on the same name or path. */
function replaces(upper: ListedRule, lower: ListedRule): boolean {
  if (upper.rule.dryRun || upper.layer.rank <= lower.layer.rank) return false;
  if (keyFunctionOf(upper) !== keyFunctionOf(lower)) return false;
  return namesFor(upper.target).includes(lower.target) || namesFor(lower.target).includes(upper.target);
}

function byKind(listed: readonly ListedRule[]): Rules {
  const rules: Record<RuleKind, Rule[]> = { flow: [], paramFlow: [], degrade: [], authority: [], system: [] };
  for (const { kind, rule } of listed) rules[kind].push(rule);
  return rules as Rules;
}

/** `flat()` visits the members one by one, which is slow on thousands of rules. */
function concat(lists: ListedRule[][]): ListedRule[] {
  return ([] as ListedRule[]).concat(...lists);
}
