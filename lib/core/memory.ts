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
  const unclaimed = new Map(previous);
  const memories = new Map<ListedRule, Memory>();
  const inheritBy = (likeness: (listed: ListedRule) => string): void => {
    if (unclaimed.size === 0) return;
    const forerunners = groupBy([...unclaimed.keys()].reverse(), likeness);
    for (const heir of rules) {
      const forerunner = memories.has(heir) ? undefined : forerunners.get(likeness(heir))?.pop();
      if (forerunner === undefined) continue;
      memories.set(heir, unclaimed.get(forerunner)!);
      unclaimed.delete(forerunner);
    }
  };
  inheritBy((listed) => lineageOf(listed) + JSON.stringify(listed.rule));
  inheritBy(lineageOf);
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
