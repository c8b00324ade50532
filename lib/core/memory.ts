import { isDeepStrictEqual } from 'node:util';
import { groupBy, type ListedRule } from './rules/listed-rule.js';
import { shapeOf } from './shapers/choose-shaper.js';

/** Where a rule keeps its counters, warmth or breaker, so that they outlive a reload. */
export class Memory {
  private state: unknown;

  /** What the rule's forerunner left, or else something new. Forerunners always keep the same type of state. */
  recall<State>(create: () => State): State {
    return (this.state ??= create()) as State;
  }
}

export type Memories = ReadonlyMap<ListedRule, Memory>;

/** Gives each rule the memory of its forerunner: an equal rule if there is one, else one that limits the same thing. */
export function carryOver(previous: Memories | undefined, rules: readonly ListedRule[]): Memories {
  const forerunners = groupBy(previous?.keys() ?? [], lineageOf);
  const memories = new Map<ListedRule, Memory>();
  const inherit = (heir: ListedRule, suits: (forerunner: ListedRule) => boolean): void => {
    const candidates = forerunners.get(lineageOf(heir)) ?? [];
    const position = candidates.findIndex(suits);
    if (position !== -1) memories.set(heir, previous!.get(candidates.splice(position, 1)[0]!)!);
  };
  if (forerunners.size > 0) {
    for (const heir of rules) inherit(heir, ({ rule }) => isDeepStrictEqual(rule, heir.rule));
    for (const heir of rules) if (!memories.has(heir)) inherit(heir, () => true);
  }
  for (const heir of rules) if (!memories.has(heir)) memories.set(heir, new Memory());
  return memories;
}

/** Rules of one lineage can take over each other's state. */
export function lineageOf(listed: ListedRule): string {
  const { kind, rule, aspect, pattern, target } = listed;
  const shape = kind === 'flow' || kind === 'paramFlow' ? `${shapeOf(rule)} ${rule.clusterMode}` : '';
  const counted = kind === 'paramFlow' ? rule.countOnly : '';
  return `${aspect}\n${shape} ${counted} ${rule.dryRun}\n${pattern ? target : ''}`;
}
