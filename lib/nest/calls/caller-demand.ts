import type { ListedRule } from '../../core/index.js';
import { readsCaller } from '../../core/rules/consistency.js';
import { namesFor } from '../../core/rules/resource-names.js';
import type { RuleBook } from '../../core/rules/rule-book.js';

/**
 * Knows whether the rules need the caller to follow a call beyond its entry point. That takes async storage, which
 * before Node 24 costs more than all the rest of a call, and a per-key limit on an entry point does without it.
 */
export class CallerDemand {
  /** For each known resource, whether it is only ever entered from outside. */
  private readonly onlyInbound = new Map<string, boolean>();
  private hasInnerCalls = false;
  private hasInnerSelectors = false;
  private answer: boolean | undefined = undefined;

  constructor(private readonly rules: RuleBook) {}

  get exists(): boolean {
    return (this.answer ??= this.hasInnerSelectors || this.rules.some(this.reachesInside()));
  }

  addResource(name: string, inbound: boolean): void {
    this.onlyInbound.set(name, inbound && this.onlyInbound.get(name) !== false);
    this.hasInnerCalls ||= !inbound;
    this.reconsider();
  }

  /** Some provider takes its cost or priority from its caller's request. */
  addInnerSelector(): void {
    this.hasInnerSelectors = true;
    this.reconsider();
  }

  /** Code has entered a resource, which the boot could not foresee for `run` or for an entry point's method. */
  noteInnerCall(name: string): void {
    if (this.onlyInbound.get(name)) this.onlyInbound.set(name, false);
    else if (this.hasInnerCalls) return;
    this.hasInnerCalls = true;
    this.reconsider();
  }

  reconsider(): void {
    this.answer = undefined;
  }

  private reachesInside(): (listed: ListedRule) => boolean {
    const spellings = (inbound: boolean): Set<string> =>
      new Set([...this.onlyInbound].flatMap(([name, is]) => (is === inbound ? namesFor(name) : [])));
    const [inbound, inner] = [spellings(true), spellings(false)];
    return (listed) => {
      // Rules that go by origin or entrance always count: one call without them could be wrongly refused.
      if (listed.kind !== 'paramFlow' || !readsCaller(listed)) return readsCaller(listed);
      return listed.pattern ? this.hasInnerCalls : inner.has(listed.target) || !inbound.has(listed.target);
    };
  }
}
