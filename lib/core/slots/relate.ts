import { PASS } from '../call.js';
import type { Check } from '../check.js';
import type { Engine } from '../engine.js';
import { carryOver, type Memories } from '../memory.js';
import { queues } from '../rules/consistency.js';
import { groupBy, type ListedRule } from '../rules/listed-rule.js';
import { canonicalName, namesFor } from '../rules/resource-names.js';
import { chooseShaper } from '../shapers/choose-shaper.js';
import { SingleCounter, WatchedCounter, type Counters } from './counters.js';

/** Relate rules, whose counters are charged by one resource's calls and read by another's. */
export class Relations {
  private memories: Memories = new Map();
  private byReference = new Map<string, ListedRule<'flow'>[]>();

  constructor(private readonly engine: Engine) {}

  update(relateRules: readonly ListedRule<'flow'>[]): void {
    const rules = relateRules.filter(({ rule }) => !queues(rule));
    this.memories = carryOver(this.memories, rules);
    this.byReference = groupBy(rules, ({ rule }) => canonicalName(rule.refResource!));
  }

  /** What a relate rule reads. Nothing for any other rule. */
  counterFor(listed: ListedRule<'flow'>): Counters | undefined {
    if (!this.memories.has(listed)) return undefined;
    const counter = this.counter(listed);
    return new WatchedCounter(counter.shaperFor(), counter.stateFor());
  }

  /** Checks that refuse nothing, and count this resource's calls for the rules that refer to it. */
  watchersOf(resource: string): Check[] {
    return namesFor(resource)
      .flatMap((name) => this.byReference.get(name) ?? [])
      .map((listed): Check => {
        const counter = this.counter(listed);
        return {
          kind: 'flow',
          check: (call) => {
            counter.count(call);
            return PASS;
          },
        };
      });
  }

  private counter(listed: ListedRule<'flow'>): SingleCounter {
    return new SingleCounter(this.engine, chooseShaper(this.engine, listed.rule), this.memories.get(listed)!);
  }
}
