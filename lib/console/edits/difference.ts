import { LAYERS } from '../../core/rules/layers.js';
import { RuleBook } from '../../core/rules/rule-book.js';
import type { Change, ChangedRule, Forced } from '../api-types.js';
import { consoleLayer } from './console-layer.js';
import type { Content } from './edits.js';
import { plainRule } from './plain-rules.js';

export type Difference = Pick<Change, 'before' | 'after' | 'breakers'>;

/** What an edit does over the lower layers in `book`. A rule that it overrides, or brings back, is part of that. */
export function difference(from: Content, to: Content, book: RuleBook): Difference {
  const [was, is] = [statesOf(from), statesOf(to)];
  const breakers = [...new Set([...was.keys(), ...is.keys()])]
    .filter((resource) => was.get(resource) !== is.get(resource))
    .map((resource): Change['breakers'][number] => ({
      resource,
      before: was.get(resource) ?? 'auto',
      after: is.get(resource) ?? 'auto',
    }));
  const [before, after] = [standingWith(from, book), standingWith(to, book)];
  return { before: onlyIn(before, after), after: onlyIn(after, before), breakers };
}

/** The console's rules, and the others that they would leave in force, each under its text. */
function standingWith({ rules }: Content, book: RuleBook): Map<string, ChangedRule> {
  const trial = new RuleBook(() => undefined);
  const layers = new Map(book.list().map(({ layer }) => [layer.rank, layer]));
  layers.delete(LAYERS.console.rank);
  for (const layer of layers.values()) trial.set(layer, book.of(layer));
  trial.set(LAYERS.console, consoleLayer(rules, book));
  const standing = trial
    .list()
    .filter(({ inForce, layer }) => inForce || layer === LAYERS.console)
    .map(({ kind, layer, rule }) => ({ kind, layer: layer.name, rule: plainRule(kind, rule) }));
  return new Map(standing.map((each) => [JSON.stringify(each), each]));
}

function onlyIn(these: Map<string, ChangedRule>, others: Map<string, ChangedRule>): ChangedRule[] {
  return [...these].filter(([text]) => !others.has(text)).map(([, each]) => each);
}

function statesOf({ breakers }: Content): Map<string, Forced> {
  return new Map(breakers.map(({ resource, state }) => [resource, state]));
}
