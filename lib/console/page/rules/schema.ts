import type { FieldHelp, PlainRule, RuleKind } from '../../api-types.js';

/** The server puts what the rule schemas say into the document, which spares the page a copy of them. */
export const HELP = JSON.parse(document.getElementById('fields')!.textContent) as FieldHelp;

export const KINDS = Object.keys(HELP) as RuleKind[];

export const DEFAULTS = Object.fromEntries(
  KINDS.map((kind) => [
    kind,
    Object.fromEntries(Object.entries(HELP[kind]).map(([field, help]) => [field, help.default])),
  ]),
) as Record<RuleKind, PlainRule>;
