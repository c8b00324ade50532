import type { Subscription } from 'rxjs';
import type { Block, BlockKind } from '../../core/refusal.js';
import type { Rule, RuleKind } from '../../core/rules/schemas.js';
import type { Sentinel } from '../../core/sentinel.js';
import { Tallies, type Tally } from '../../core/statistics/tallies.js';
import type { RuleRefusals } from '../api-types.js';
import { plainRule } from '../edits/plain-rules.js';

/** Tallies recent refusals by the rule that made them. What a dry-run rule would have refused counts as passed. */
export class Refusals {
  readonly tallies: Tallies;
  private readonly names = new WeakMap<Rule, string>();
  private readonly stopObserving: () => void;
  private readonly ruleChanges: Subscription;
  private dryRuns: Subscription | undefined;

  constructor(private readonly sentinel: Sentinel) {
    this.tallies = new Tallies(sentinel.clock);
    this.stopObserving = sentinel.observe({ refused: (refusal) => this.count(refusal, true) });
    this.ruleChanges = sentinel.notices.subscribe(({ type }) => type === 'rules' && this.followDryRuns());
    this.followDryRuns();
  }

  close(): void {
    this.tallies.close();
    this.stopObserving();
    this.ruleChanges.unsubscribe();
    this.dryRuns?.unsubscribe();
  }

  /** Dry runs are told only as events, and a subscriber makes every refusal build one. */
  private followDryRuns(): void {
    const { engine, rules, events } = this.sentinel;
    this.dryRuns?.unsubscribe();
    if (!engine.settings.dryRun && !rules.some(({ rule }) => rule.dryRun)) return;
    this.dryRuns = events.subscribe(
      (event) => event.type === 'block' && event.dryRun && this.count(event, false),
    );
  }

  private count({ resource, kind, rule }: Block, refused: boolean): void {
    let name = rule && this.names.get(rule);
    if (name === undefined) {
      const ruleKind = ruleKindOf(kind);
      name = JSON.stringify({ kind: ruleKind, rule: rule ? plainRule(ruleKind, rule) : null });
      if (rule) this.names.set(rule, name);
    }
    this.tallies.count(resource, name, refused);
  }
}

export function asRuleRefusals({ resource, name, passed, refused }: Tally): RuleRefusals {
  return {
    resource,
    ...(JSON.parse(name) as Pick<RuleRefusals, 'kind' | 'rule'>),
    refused,
    dryRunRefused: passed,
  };
}

function ruleKindOf(kind: BlockKind): RuleKind {
  return kind === 'param' ? 'paramFlow' : kind;
}
