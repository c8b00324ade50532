import { LAYERS } from '../../core/rules/layers.js';
import { groupBy, keyFunctionOf, type ListedRule } from '../../core/rules/listed-rule.js';
import { parseRulesOrThrow } from '../../core/rules/parse-rules.js';
import type { RuleBook } from '../../core/rules/rule-book.js';
import type { Rule, Rules, Selector } from '../../core/rules/schemas.js';
import type { PlainRules } from '../api-types.js';

/** The edits as the engine takes them, over the lower layers in `book`. Every kind is named, so none is left as it was. */
export function consoleLayer(edits: PlainRules, book: RuleBook): Rules {
  const { paramFlow = [], ...others } = parseRulesOrThrow(edits, 'the console');
  const lower = dependsOnLowerLayers(edits)
    ? book.list().filter(({ layer }) => layer !== LAYERS.console)
    : [];
  const keyed = groupBy(lower.filter(keyFunctionOf), (listed) => String(keyFunctionOf(listed)));
  const bound = paramFlow.flatMap((rule) =>
    rule.enabled ? rule : withKeyFunctions(rule, keyed.get(String(rule.key)) ?? []),
  );
  return { flow: [], degrade: [], authority: [], system: [], ...others, paramFlow: bound };
}

/** Whether `consoleLayer` must be asked again when a lower layer changes. */
export function dependsOnLowerLayers({ paramFlow = [] }: PlainRules): boolean {
  return paramFlow.some(({ enabled }) => enabled === false);
}

/**
 * JSON can name a key function only by its source, but it takes the function itself to replace its rule. This is done
 * only to turn a rule off: once the code had changed, an enabled rule would read the source as a path.
 */
function withKeyFunctions(off: Rule<'paramFlow'>, sameSource: ListedRule[]): Rule<'paramFlow'>[] {
  const rivals = sameSource.filter(({ rule }) => 'resource' in rule && rule.resource === off.resource);
  const keys = new Set(rivals.map(keyFunctionOf) as Selector[]);
  return keys.size === 0 ? [off] : [...keys].map((key) => ({ ...off, key }));
}
