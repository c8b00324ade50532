import { isDeepStrictEqual } from 'node:util';
import type { z } from 'zod';
import { parseRules, type Vet } from '../../core/rules/parse-rules.js';
import { InvalidRulesError, type RuleProblem } from '../../core/rules/problems.js';
import {
  RULE_KINDS,
  ruleSchemas,
  type KindedRule,
  type Rule,
  type RuleKind,
  type Rules,
} from '../../core/rules/schemas.js';
import { ApiError } from '../api-error.js';
import type { FieldHelp, PlainRule, PlainRules, Problem } from '../api-types.js';

const MOST_PROBLEMS = 100;

/** Each field's description and default, from the schemas. */
export const FIELDS = Object.fromEntries(RULE_KINDS.map((kind) => [kind, fieldsOf(kind)])) as FieldHelp;

/** A rule as people write it: without its defaults. A key function becomes its source text. */
export function plainRule(kind: RuleKind, rule: Rule): PlainRule {
  const plain: PlainRule = {};
  for (const [field, value] of Object.entries<unknown>(rule)) {
    if (value === undefined || isDeepStrictEqual(value, FIELDS[kind][field]?.default)) continue;
    plain[field] = typeof value === 'function' ? value.toString() : value;
  }
  return plain;
}

/**
 * Checks a rule set as a whole: one bad rule refuses it all. `vet` spares the rules that are `saved` already, or those
 * that a deploy has outdated would stand in the way of every edit, even of removing them one by one.
 */
export function plainRulesOrThrow(input: unknown, vet: Vet, saved: PlainRules): PlainRules {
  const isSaved = ({ kind, rule }: KindedRule): boolean => {
    const plain = plainRule(kind, rule);
    return saved[kind]?.some((each) => isDeepStrictEqual(each, plain)) ?? false;
  };
  const { rules, problems } = parseRules(input, (kinded) => {
    const objection = vet(kinded);
    return objection && isSaved(kinded) ? undefined : objection;
  });
  if (problems.length > 0) {
    const { message } = new InvalidRulesError('the console', problems);
    throw new ApiError(400, message, { problems: plainProblems(problems) });
  }
  const named = RULE_KINDS.filter((kind) => rules[kind] !== undefined);
  return Object.fromEntries(named.map((kind) => [kind, rules[kind]!.map((rule) => plainRule(kind, rule))]));
}

export function plainProblems(problems: readonly RuleProblem[]): Problem[] {
  return problems
    .slice(0, MOST_PROBLEMS)
    .map(({ kind, index, resource, field, message }) => ({ kind, index, resource, field, message }));
}

/** A key function is shown as an object, so that a copy of the rule is refused instead of reading it as a path. */
export function effectiveRules(rules: Rules): PlainRules {
  const paramFlow = rules.paramFlow.map((rule) =>
    typeof rule.key === 'function' ? { ...rule, key: { function: rule.key.toString() } } : rule,
  );
  return { ...rules, paramFlow };
}

function fieldsOf(kind: RuleKind): FieldHelp[RuleKind] {
  return Object.fromEntries(
    Object.entries<z.ZodType>(ruleSchemas[kind].shape).map(([field, schema]) => [
      field,
      { description: schema.description, default: schema.safeParse(undefined).data },
    ]),
  );
}
