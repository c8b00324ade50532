import type { z } from 'zod';
import { readPath } from '../keys/read-path.js';
import { contradictionIn, type Objection } from './consistency.js';
import { foreignFormatOf, isFields, ownFields } from './dialects.js';
import { InvalidRulesError, type RuleProblem } from './problems.js';
import { RULE_KINDS, ruleSchemas, type KindedRule, type Rule, type RuleKind, type Rules } from './schemas.js';

export const MAX_RULES = 20_000;
const RULES_IN_A_SLICE = 250;
const MOST_UNKNOWN_FIELDS_NAMED = 5;

/** A host's own objection to a valid rule, such as a selector that it does not know. */
export type Vet = (rule: KindedRule) => Objection | undefined;

export interface ParsedRules {
  /** The good rules, under each kind that the input names. */
  readonly rules: Partial<Rules>;
  readonly problems: RuleProblem[];
}

/** Reads `{ flow, degrade, ... }`. A bad rule is left out and reported; it does not spoil the others. */
export function parseRules(input: unknown, vet?: Vet): ParsedRules {
  const slices = parseInSlices(input, vet);
  for (;;) {
    const { done, value } = slices.next();
    if (done) return value;
  }
}

/** `parseRules`, pausing every few hundred rules so that the caller can let other work run. */
export function* parseInSlices(input: unknown, vet?: Vet): Generator<void, ParsedRules> {
  if (!isFields(input)) {
    const message = `a rule set must be an object with any of ${RULE_KINDS.join(', ')}`;
    return { rules: {}, problems: [{ message, value: input }] };
  }
  const size = Object.values(input).reduce<number>(
    (sum, list) => sum + (Array.isArray(list) ? list.length : 0),
    0,
  );
  if (size > MAX_RULES) {
    return {
      rules: {},
      problems: [{ message: `a rule set may hold at most ${MAX_RULES} rules`, value: size }],
    };
  }

  const rules: Partial<Record<RuleKind, Rule[]>> = {};
  const problems: RuleProblem[] = [];
  let parsed = 0;
  for (const [name, list] of Object.entries(input)) {
    if (list === undefined || name === '$schema') continue;
    const kind = RULE_KINDS.find((known) => known === name);
    if (kind === undefined) {
      problems.push({ field: name, message: `is not a kind of rule (${RULE_KINDS.join(', ')})` });
    } else if (list !== null && !Array.isArray(list)) {
      problems.push({ kind, message: 'must be a list of rules', value: list });
    } else {
      const good: Rule[] = (rules[kind] = []);
      for (const [index, saved] of (list ?? []).entries()) {
        const rule = parseRule(kind, saved, index, problems, vet);
        if (rule) good.push(rule);
        if (++parsed % RULES_IN_A_SLICE === 0) yield;
      }
    }
  }
  return { rules: rules as Partial<Rules>, problems };
}

/** For rules in code, where one bad rule stops everything. `place` tells the user where to look. */
export function parseRulesOrThrow(input: unknown, place: string, vet?: Vet): Partial<Rules> {
  const { rules, problems } = parseRules(input, vet);
  if (problems.length > 0) throw new InvalidRulesError(place, problems);
  return rules;
}

/** Returns one rule, or adds to `problems` why there is none. */
export function parseRule<Kind extends RuleKind>(
  kind: Kind,
  saved: unknown,
  index: number,
  problems: RuleProblem[],
  vet?: Vet,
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
  const kinded = { kind, rule: data } as KindedRule;
  const contradiction = contradictionIn(kinded) ?? vet?.(kinded);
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
      for (const key of issue.keys.slice(0, MOST_UNKNOWN_FIELDS_NAMED))
        report([...issue.path, key].join('.'), 'is not a field of this kind of rule');
    } else {
      report(field, readPath(fields, field) === undefined ? 'is required' : issue.message);
    }
  }
}
