import type { z } from 'zod';
import { readPath } from '../keys/read-path.js';
import { contradictionIn, type Objection } from './consistency.js';
import { foreignFormatOf, isFields, ownFields } from './dialects.js';
import { InvalidRulesError, type RuleProblem } from './problems.js';
import { RULE_KINDS, ruleSchemas, type KindedRule, type Rule, type RuleKind, type Rules } from './schemas.js';

export const MAX_RULES = 20_000;
const LONGEST_NAME = 1000;
const MOST_OVERRIDES = 10_000;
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
  let inSlice = 0;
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
        inSlice += 1 + (rule && 'paramFlowItemList' in rule ? rule.paramFlowItemList.length / 4 : 0);
        if (inSlice < RULES_IN_A_SLICE) continue;
        inSlice = 0;
        yield;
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
      typeof resource === 'string' || typeof resource === 'number'
        ? String(resource).trim().slice(0, LONGEST_NAME)
        : undefined;
    problems.push({ kind, index, resource: name, field, message, value: readPath(fields, field) });
  };

  const excess = excessIn(fields);
  if (excess) {
    report(...excess);
    return undefined;
  }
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

/** What is too large to check quickly, or to have been read exactly. */
function excessIn(fields: Record<string, unknown>): Objection | undefined {
  for (const field of ['resource', 'refResource']) {
    const name = fields[field];
    if (typeof name === 'string' && name.length > LONGEST_NAME) {
      return [field, `must be at most ${LONGEST_NAME} characters`];
    }
  }
  const overrides: unknown = fields.paramFlowItemList;
  if (!Array.isArray(overrides)) return undefined;
  if (overrides.length > MOST_OVERRIDES)
    return ['paramFlowItemList', `may hold at most ${MOST_OVERRIDES} values`];
  const rounded = overrides.findIndex(
    (item) =>
      isFields(item) && typeof item.object === 'number' && Math.abs(item.object) > Number.MAX_SAFE_INTEGER,
  );
  return rounded === -1
    ? undefined
    : [`paramFlowItemList.${rounded}.object`, 'has too many digits for a number; put it in quotes'];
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
      for (const key of issue.keys.slice(0, MOST_UNKNOWN_FIELDS_NAMED)) {
        const path = [...issue.path, key].join('.');
        report(path, `is not a field of this kind of rule${hintFor(path)}`);
      }
    } else {
      report(field, readPath(fields, field) === undefined ? 'is required' : issue.message);
    }
  }
}

function hintFor(unknownField: string): string {
  const home = RULE_KINDS.find((kind) => Object.hasOwn(ruleSchemas[kind].shape, unknownField));
  return home === undefined ? '' : ` (${home} rules have it)`;
}
