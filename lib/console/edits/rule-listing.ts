import type { Subscription } from 'rxjs';
import { idleFieldIn, type Objection } from '../../core/rules/consistency.js';
import { LAYERS } from '../../core/rules/layers.js';
import { listRules, type ListedRule } from '../../core/rules/listed-rule.js';
import { parseRule } from '../../core/rules/parse-rules.js';
import type { RuleProblem } from '../../core/rules/problems.js';
import { namesFor } from '../../core/rules/resource-names.js';
import type { RuleStatus } from '../../core/rules/rule-book.js';
import type { KindedRule, RuleKind } from '../../core/rules/schemas.js';
import type { NestSentinel } from '../../nest/nest-sentinel.js';
import type { LayeredRule, RuleCheck } from '../api-types.js';
import { etagOf } from './edits.js';
import { plainProblems, plainRule } from './plain-rules.js';

interface Listing {
  readonly statuses: RuleStatus[];
  readonly shown: LayeredRule[];
  readonly tag: string;
}

/** The rules of every layer as the API shows them, worked out once for each change. */
export class RuleListing {
  private cached: Listing | undefined;
  private readonly subscription: Subscription;

  constructor(private readonly sentinel: NestSentinel) {
    this.subscription = sentinel.notices.subscribe(({ type }) => {
      if (type === 'rules') this.cached = undefined;
    });
  }

  /** The same on instances that have the same rules, so a load balancer does not make it flicker. */
  get tag(): string {
    return this.listing.tag;
  }

  /** All rules, or those that name or match one resource. */
  rules(resource: string | undefined): LayeredRule[] {
    const { statuses, shown } = this.listing;
    if (resource === undefined) return shown;
    return shown.filter((_, position) => appliesTo(statuses[position]!, resource));
  }

  /** What saving a rule would do. */
  check(kind: RuleKind, draft: unknown): RuleCheck {
    const problems: RuleProblem[] = [];
    const rule = parseRule(kind, draft, 0, problems, this.sentinel.vet);
    if (rule === undefined) return { problems: plainProblems(problems), warning: null, overrides: [] };
    const drafts = listRules(LAYERS.console, kind, [rule]);
    const idle = idleFieldIn({ kind, rule } as KindedRule) ?? this.unknownResource(drafts[0]);
    return {
      problems: [],
      warning: idle ? { field: idle[0], message: idle[1] } : null,
      overrides: (rule.dryRun ? [] : drafts)
        .flatMap((each) => this.listing.statuses.filter((lower) => replaces(each, lower)))
        .map(inLayer),
    };
  }

  close(): void {
    this.subscription.unsubscribe();
  }

  private unknownResource(draft: ListedRule | undefined): Objection | undefined {
    if (draft === undefined || draft.kind === 'system') return undefined;
    const isKnown = this.sentinel.resources().some(({ name }) => appliesTo(draft, name));
    return isKnown ? undefined : ['resource', 'matches nothing that this instance has seen so far'];
  }

  private get listing(): Listing {
    if (this.cached) return this.cached;
    const statuses = this.sentinel.rules.list();
    const replaced = new Set(statuses.flatMap(({ overrides }) => overrides.map(({ rule }) => rule)));
    const shown = statuses.map((status): LayeredRule => {
      const { kind, rule, inForce, overrides } = status;
      return {
        kind,
        ...inLayer(status),
        state: inForce ? 'in-force' : rule.enabled || replaced.has(rule) ? 'replaced' : 'off',
        overrides: overrides.map(inLayer),
        keyIsFunction: 'key' in rule && typeof rule.key === 'function',
      };
    });
    return (this.cached = { statuses, shown, tag: etagOf(shown) });
  }
}

function appliesTo({ pattern, target }: ListedRule, resource: string): boolean {
  return pattern?.test(resource) ?? namesFor(resource).includes(target);
}

function inLayer({ layer, kind, rule }: ListedRule): LayeredRule['overrides'][number] {
  return { layer: layer.name, rule: plainRule(kind, rule) };
}

function replaces(higher: ListedRule, lower: ListedRule): boolean {
  if (lower.aspect !== higher.aspect || !higher.pattern !== !lower.pattern) return false;
  if (higher.pattern || lower.layer.rank === higher.layer.rank) return higher.target === lower.target;
  return namesFor(higher.target).includes(lower.target);
}
