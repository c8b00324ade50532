import { describeProblem, type ListedRule } from '../../core/index.js';
import { quote } from '../../core/rules/problems.js';
import { canonicalName, namesFor } from '../../core/rules/resource-names.js';
import type { NestSentinel } from '../nest-sentinel.js';
import { objectionToWaiting } from './plain-values.js';

const MOST_NAMED = 20;

/** Reports the rules that are valid in themselves, but cannot work in this application. */
export class RuleAudit {
  /** What the last audit found, by complaint. A rule is reported once for as long as it stays. */
  private readonly reported = new Map<string, ReadonlySet<string>>();

  constructor(private readonly sentinel: NestSentinel) {}

  warn(): void {
    const { sentinel } = this;
    const resources = sentinel.resources().map(({ name }) => name);
    const known = new Set(resources.flatMap(namesFor));
    const unmatched = new Set<string>();
    const originless = new Set<string>();

    // `some` only walks the enabled rules. Listing them would also work out which replace which.
    sentinel.rules.some((listed) => {
      if (listed.kind === 'system') return false;
      const { rule, pattern, target } = listed;
      const isMatched = pattern ? resources.some((name) => pattern.test(name)) : known.has(target);
      if (!isMatched) unmatched.add(rule.resource);
      const reference = referenceOf(listed);
      if (reference !== undefined && !known.has(canonicalName(reference))) unmatched.add(reference);
      if (sentinel.options.origin === undefined && needsOrigin(listed)) originless.add(rule.resource);
      return false;
    });

    const hint =
      sentinel.options.protect === 'decorated'
        ? "With protect: 'decorated', only methods with @SentinelResource are resources."
        : 'A route is named like "GET /products/:id", with its global prefix and version.';
    this.report(`no such resource is known, so only a call to run() can meet them. ${hint}`, unmatched);
    this.report('they go by origin, but SentinelModule has no origin option.', originless);
    this.warnOfWaits();
  }

  /** A pattern is no bad rule for matching, among others, a method that cannot wait. */
  private warnOfWaits(): void {
    const { sentinel } = this;
    for (const [resource, place] of sentinel.synchronous) {
      for (const listed of sentinel.rules.matching(resource)) {
        const [field, message] = objectionToWaiting(listed, place) ?? [];
        if (message === undefined) continue;
        const problem = describeProblem({ kind: listed.kind, resource: listed.target, field, message });
        sentinel.warnOnce(`${problem}. There it is decided locally, and refuses the calls that would wait.`);
      }
    }
  }

  private report(complaint: string, resources: ReadonlySet<string>): void {
    const before = this.reported.get(complaint);
    this.reported.set(complaint, resources);
    const fresh = [...resources].filter((resource) => !before?.has(resource));
    if (fresh.length === 0) return;
    const more = fresh.length > MOST_NAMED ? ` and ${fresh.length - MOST_NAMED} more` : '';
    const names = fresh.slice(0, MOST_NAMED).map(quote).join(', ');
    this.sentinel.emit({ type: 'warning', message: `Rules for ${names}${more}: ${complaint}` });
  }
}

function referenceOf({ kind, rule }: ListedRule): string | undefined {
  return kind === 'flow' && rule.strategy !== 'direct' ? rule.refResource : undefined;
}

function needsOrigin({ kind, rule }: ListedRule): boolean {
  return kind === 'authority' || (kind === 'flow' && rule.limitApp !== 'default');
}
