import { sourceLayer } from '../core/rules/layers.js';
import { parseRules } from '../core/rules/parse-rules.js';
import { describeProblem } from '../core/rules/problems.js';
import { idleFieldIn } from '../core/rules/consistency.js';
import { listRules } from '../core/rules/listed-rule.js';
import { RULE_KINDS, type Rule, type RuleKind } from '../core/rules/schemas.js';
import { formatOfFile, readRuleFile } from '../sources/rule-file.js';
import { asError } from '../sources/rule-source.js';
import { ruleSetIn } from '../sources/rule-text.js';

export interface FileReport {
  /** The good rules, equal ones counted once. */
  readonly rules: Partial<Record<RuleKind, Rule[]>>;
  readonly errors: string[];
  readonly warnings: string[];
}

export async function checkFile(path: string, bareKind: RuleKind | undefined): Promise<FileReport> {
  const report: FileReport = { rules: {}, errors: [], warnings: [] };
  let ruleSet: unknown;
  try {
    ruleSet = await ruleSetIn(await readRuleFile(path), { kind: bareKind, format: formatOfFile(path) });
  } catch (error) {
    return { ...report, errors: [asError(error).message] };
  }
  const { rules, problems } = parseRules(ruleSet);
  for (const kind of RULE_KINDS) {
    for (const listed of listRules(sourceLayer(0, path), kind, rules[kind] ?? [])) {
      (report.rules[kind] ??= []).push(listed.rule);
      const [field, message] = idleFieldIn(listed) ?? [];
      if (message && listed.kind !== 'system') {
        report.warnings.push(describeProblem({ kind, resource: listed.rule.resource, field, message }));
      }
    }
  }
  return { ...report, errors: problems.map(describeProblem) };
}
