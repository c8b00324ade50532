import type { z } from 'zod';
import { readPath } from '../keys/read-path.js';
import { contradictionIn } from './consistency.js';
import { foreignFormatOf, isFields, ownFields } from './dialects.js';
import { InvalidRulesError, type RuleProblem } from './problems.js';
import { RULE_KINDS, ruleSchemas, type KindedRule, type Rule, type RuleKind, type Rules } from './schemas.js';

export const MAX_RULES = 20_000;

export interface ParsedRules {
  /** The good rules, under each kind that the input names. */
  readonly rules: Partial<Rules>;
  readonly problems: RuleProblem[];
}

/** Reads `{ flow, degrade, ... }`. A bad rule is left out and reported; it does not spoil the others. */
export function parseRules(input: unknown): ParsedRules {
  if (!isFields(input)) {
    const message = `a rule set must be an object with any of ${RULE_KINDS.join(', ')}`;
    return { rules: {}, problems: [{ message, value: input }] };
  }
  const size = Object.values(input).reduce<number>(
    (sum, list) => sum + (Array.isArray(list) ? list.length : 0),
    0,
  );
  if (size > MAX_RULES) {
    return { rules: {}, problems: [{ message: `a rule set may hold ${MAX_RULES} rules`, value: size }] };
  }

  const rules: Partial<Record<RuleKind, Rule[]>> = {};
  const problems: RuleProblem[] = [];
  for (const [name, list] of Object.entries(input)) {
    if (list === undefined || name === '$schema') continue;
    const kind = RULE_KINDS.find((known) => known === name);
    if (kind === undefined)
      problems.push({ field: name, message: `is not a kind of rule (${RULE_KINDS.join(', ')})` });
    else if (list === null) rules[kind] = [];
    else if (Array.isArray(list))
      rules[kind] = list.flatMap((saved, index) => parseRule(kind, saved, index, problems) ?? []);
    else problems.push({ kind, message: 'must be a list of rules', value: list });
  }
  return { rules: rules as Partial<Rules>, problems };
}

/** For rules in code, where one bad rule stops everything. `place` tells the user where to look. */
export function parseRulesOrThrow(input: unknown, place: string): Partial<Rules> {
  const { rules, problems } = parseRules(input);
  if (problems.length > 0) throw new InvalidRulesError(place, problems);
  return rules;
}

/** Returns one rule, or adds to `problems` why there is none. */
export function parseRule<Kind extends RuleKind>(
  kind: Kind,
  saved: unknown,
  index: number,
  problems: RuleProblem[],
): Rule<Kind> | undefined {
  if (!isFields(saved)) {
    problems.push({ kind, index, message: 'must be an object', value: saved });
    return undefined;
  }
  const fields = ownFields(kind, saved);
  const report = (field: string, message: string): void => {
    const { resource } = fields;
    const name =
      typeof resource === 'string' || typeof resource === 'number' ? String(resource).trim() : undefined;
    problems.push({ kind, index, resource: name, field, message, value: readPath(fields, field) });
  };

  const { data, error } = ruleSchemas[kind].safeParse(fields);
  if (error) {
    explain(error.issues, fields, report);
    return undefined;
  }
  const contradiction = contradictionIn({ kind, rule: data } as KindedRule);
  if (contradiction) {
    report(...contradiction);
    return undefined;
  }
  // Java writes a clusterConfig on local rules too, which would make equal rules look different.
  if ('clusterConfig' in data && !data.clusterMode) delete data.clusterConfig;
  return data as Rule<Kind>;
}

function explain(
  issues: z.core.$ZodIssue[],
  fields: object,
  report: (field: string, message: string) => void,
): void {
  for (const field of Object.keys(fields)) {
    const foreignFormat = foreignFormatOf(field);
    if (foreignFormat) return report(field, foreignFormat);
  }
  for (const issue of issues) {
    const field = issue.path.join('.');
    if (issue.code === 'unrecognized_keys') {
      for (const key of issue.keys)
        report([...issue.path, key].join('.'), 'is not a field of this kind of rule');
    } else {
      report(field, readPath(fields, field) === undefined ? 'is required' : issue.message);
    }
  }
}
