import type { Change, KindAndRule, LayeredRule, Layers, PlainRules, RuleCheck } from '../../api-types.js';
import { api } from '../api.js';

export const OWN_LAYER = 'console';

export function check({ kind, rule }: KindAndRule): Promise<RuleCheck> {
  return api<RuleCheck>('rules/check', 'POST', { kind, rule });
}

/**
 * Takes `removed` out of the console's layer and puts `added` in, in place of any rule there that limits the same
 * thing. Fails with 412 unless the layer is still the one with `etag`, which the user was looking at.
 */
export async function saveEdit(
  etag: string,
  removed: KindAndRule | undefined,
  added?: KindAndRule,
): Promise<void> {
  const [{ rules }, checked] = await Promise.all([api<Layers>('rules/layers'), added && check(added)]);
  const twins = checked?.overrides.filter(({ layer }) => layer === OWN_LAYER) ?? [];
  const gone = [...twins.map(({ rule }) => ({ kind: added!.kind, rule })), ...(removed ? [removed] : [])];
  const kept = rules.filter((each) => each.layer === OWN_LAYER && !gone.some((other) => isSame(each, other)));
  await api('rules', 'PUT', asRuleSet(added ? [...kept, added] : kept), etag);
}

export async function ruleChangesSince(revision: string): Promise<Change[]> {
  const changes = await api<Change[]>('changes');
  const seen = changes.findIndex((change) => change.revision === revision);
  return changes
    .slice(0, seen === -1 ? undefined : seen)
    .filter(({ before, after }) => before.length + after.length > 0);
}

export function isSame(a: KindAndRule, b: KindAndRule): boolean {
  return a.kind === b.kind && JSON.stringify(a.rule) === JSON.stringify(b.rule);
}

/** Saves rules as a file that `fileSource` reads. A rule whose key is a function can only stay in code. */
export function download(name: string, rules: readonly LayeredRule[]): void {
  const portable = rules.filter(({ state, keyIsFunction }) => state !== 'replaced' && !keyIsFunction);
  const file = new Blob([`${JSON.stringify(asRuleSet(portable), undefined, 2)}\n`], {
    type: 'application/json',
  });
  const link = Object.assign(document.createElement('a'), {
    href: URL.createObjectURL(file),
    download: name,
  });
  link.click();
  URL.revokeObjectURL(link.href);
}

function asRuleSet(rules: readonly KindAndRule[]): PlainRules {
  const set: PlainRules = {};
  // A rule that turns off several key functions with one source is listed for each.
  const distinct = new Map(rules.map((each) => [JSON.stringify([each.kind, each.rule]), each]));
  for (const { kind, rule } of distinct.values()) (set[kind] ??= []).push(rule);
  return set;
}
