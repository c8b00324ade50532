import type { ParsedRules } from '../core/rules/parse-rules.js';
import type { RuleProblem } from '../core/rules/problems.js';
import { canonicalName } from '../core/rules/resource-names.js';
import { RULE_KINDS, SYSTEM_FIELDS, type Rule, type Rules } from '../core/rules/schemas.js';

/** A layer's next rules, of every kind: the good new ones, and the former ones wherever a new one is bad. */
export function withLastGood({ rules, problems }: ParsedRules, formerRules: () => Rules): Rules {
  const former = problems.length > 0 ? formerRules() : undefined;
  const lists = RULE_KINDS.map((kind) => {
    const fresh = rules[kind];
    // A misspelt kind may have been meant as any kind that is missing.
    const own = problems.filter((problem) => problem.kind === kind || (!problem.kind && !fresh));
    return [kind, former && own.length > 0 ? mend(fresh ?? [], former[kind], own) : (fresh ?? [])];
  });
  return Object.fromEntries(lists) as Rules;
}

function mend(fresh: readonly Rule[], former: readonly Rule[], problems: readonly RuleProblem[]): Rule[] {
  const spoilt = new Set(problems.map(({ resource }) => (resource ? canonicalName(resource) : undefined)));
  // A bad rule that names no resource may have been meant for any that has gone missing.
  const present = spoilt.has(undefined) ? new Set(fresh.flatMap(subjectsOf)) : undefined;
  const kept = former.filter((rule) =>
    subjectsOf(rule).some((subject) => spoilt.has(subject) || present?.has(subject) === false),
  );
  const frozen = new Set(kept.flatMap(subjectsOf));
  return fresh.filter((rule) => !subjectsOf(rule).some((subject) => frozen.has(subject))).concat(kept);
}

/** What a rule is about: its resource or, for a system rule, the fields that it sets. */
function subjectsOf(rule: Rule): string[] {
  return 'resource' in rule
    ? [canonicalName(rule.resource)]
    : SYSTEM_FIELDS.filter((field) => rule[field] !== undefined);
}
