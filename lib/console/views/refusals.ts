import type { Entry } from '../../core/entry.js';
import type { BlockKind, Refusal } from '../../core/refusal.js';
import type { Rule, RuleKind } from '../../core/rules/schemas.js';
import type { Sentinel } from '../../core/sentinel.js';
import { Tallies } from '../../core/statistics/tallies.js';
import type { Tally } from '../../core/statistics/tally-table.js';
import type { RuleRefusals } from '../api-types.js';
import { plainRule } from '../edits/plain-rules.js';

/** Tallies recent refusals by the rule that made them. What a dry-run rule would have refused counts as passed. */
export class Refusals {
  readonly tallies: Tallies;
  private readonly names = new WeakMap<Rule, string>();
  private readonly stopObserving: () => void;

  constructor(sentinel: Sentinel) {
    this.tallies = new Tallies(sentinel.clock);
    this.stopObserving = sentinel.observe({
      refused: (refusal) => this.count(refusal, true),
      spared: (refusal) => this.count(refusal, false),
    });
  }

  close(): void {
    this.tallies.close();
    this.stopObserving();
  }

  private count({ call, kind, rule }: Refusal, refused: boolean): void {
    let name = rule && this.names.get(rule);
    if (name === undefined) {
      const ruleKind = ruleKindOf(kind);
      name = JSON.stringify({ kind: ruleKind, rule: rule ? plainRule(ruleKind, rule) : null });
      if (rule) this.names.set(rule, name);
    }
    this.tallies.count((call as Entry).target, name, refused);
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
