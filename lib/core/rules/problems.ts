import { inspect } from 'node:util';
import type { RuleKind } from './schemas.js';

/** Something wrong with a rule set, with as much of its place as is known. */
export interface RuleProblem {
  readonly kind?: RuleKind;
  /** The rule's position in its list. */
  readonly index?: number;
  readonly resource?: string;
  readonly field?: string;
  readonly value?: unknown;
  /** What is wrong, to follow the field's name: "must be 0 or more". */
  readonly message: string;
}

export const MOST_PROBLEMS_SHOWN = 20;

/** Rules were refused; none of them has been applied. */
export class InvalidRulesError extends Error {
  override readonly name = 'InvalidRulesError';

  constructor(
    place: string,
    readonly problems: readonly RuleProblem[],
  ) {
    const lines = problems.slice(0, MOST_PROBLEMS_SHOWN).map(describeProblem);
    if (problems.length > lines.length) lines.push(`and ${problems.length - lines.length} more`);
    super(`Invalid Sentinel rules in ${place}:\n  ${lines.join('\n  ')}`);
  }
}

/** One line: `flow[2] for "pay": count must be 0 or more, got -1`. */
export function describeProblem({ kind, index, resource, field, value, message }: RuleProblem): string {
  const list = kind === undefined ? '' : index === undefined ? kind : `${kind}[${index}]`;
  const rule = resource === undefined ? list : `${list} for ${quote(resource)}`;
  const name = field === undefined ? '' : `${/^[\w.]{1,60}$/.test(field) ? field : quote(field)} `;
  return `${rule === '' ? '' : `${rule}: `}${name}${message}${value === undefined ? '' : `, got ${quote(value)}`}`;
}

/** Users' text for a message: short, and on one line whatever it holds. */
export function quote(value: unknown): string {
  const shown =
    typeof value === 'string'
      ? JSON.stringify(value.slice(0, 200))
      : inspect(value, {
          depth: 1,
          maxArrayLength: 5,
          maxStringLength: 40,
          breakLength: Infinity,
          compact: true,
        });
  return shown.length > 160 ? `${shown.slice(0, 160)}…` : shown;
}
