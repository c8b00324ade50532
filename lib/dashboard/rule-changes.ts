import { isDeepStrictEqual } from 'node:util';
import { groupBy, type ListedRule } from '../core/rules/listed-rule.js';
import { quote } from '../core/rules/problems.js';
import { javaForm } from './java-rules.js';

/** The most rules of one resource among which an edit's original is looked for. */
const MOST_COMPARED = 50;

/** What a list from the dashboard does to the one that it held. */
export interface Changes {
  readonly untouched: ListedRule[];
  /** `after` is the original with the edited fields changed, and is not yet checked. */
  readonly edited: { readonly before: ListedRule; readonly after: object }[];
  readonly added: ListedRule[];
  readonly removed: ListedRule[];
}

/**
 * The dashboard keeps no identity for a rule. One that looks as it did is untouched, and one that does not is an edit
 * of the most similar rule that has gone from the same resource. `current` covers a list held from before a restart.
 */
export function compare(
  sent: readonly ListedRule[],
  held: readonly ListedRule[],
  current: readonly ListedRule[],
): Changes {
  const changes: Changes = { untouched: [], edited: [], added: [], removed: [] };
  const unclaimed = groupBy(held, lookOf);
  const lookAlikes = new Set([...unclaimed.values()].filter((group) => group.length > 1).flat());
  const inForce = groupBy(current, lookOf);
  const novel = sent.filter((listed) => {
    const look = lookOf(listed);
    const same = (unclaimed.get(look) ?? inForce.get(look))?.pop();
    if (same) changes.untouched.push(same);
    return same === undefined;
  });

  const gone = groupBy([...unclaimed.values()].flat(), subjectOf);
  for (const listed of novel) {
    const before = takeMostSimilar(gone.get(subjectOf(listed)) ?? [], listed);
    if (before === undefined) changes.added.push(listed);
    else if (!lookAlikes.has(before)) changes.edited.push({ before, after: withEdits(before, listed) });
    else {
      throw new Error(
        `Two rules for ${quote(subjectOf(before))} differ only in fields that the dashboard lacks, so it is not known which was edited`,
      );
    }
  }
  return { ...changes, removed: [...gone.values()].flat() };
}

/** What the dashboard does not let anyone edit: the resource, or a system rule's field. */
export function subjectOf(listed: ListedRule): string {
  return listed.kind === 'system' ? listed.aspect : listed.rule.resource;
}

function lookOf(listed: ListedRule): string {
  return JSON.stringify(javaForm(listed));
}

function takeMostSimilar(candidates: ListedRule[], sent: ListedRule): ListedRule | undefined {
  const distances = candidates.slice(0, MOST_COMPARED).map((each) => editedFields(each, sent).length);
  return candidates.splice(distances.indexOf(Math.min(...distances)), 1)[0];
}

function editedFields(before: ListedRule, sent: ListedRule): string[] {
  const [was, is] = [javaForm(before), javaForm(sent)];
  return Object.keys(was).filter((field) => !isDeepStrictEqual(was[field], is[field]));
}

function withEdits(before: ListedRule, sent: ListedRule): object {
  const after: Record<string, unknown> = { ...before.rule };
  const fields = editedFields(before, sent);
  for (const field of fields) after[field] = (sent.rule as Record<string, unknown>)[field];
  if (fields.includes('paramIdx')) delete after.key;
  return after;
}
