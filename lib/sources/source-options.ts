import { isObservable } from 'rxjs';
import { z } from 'zod';
import { describeProblem, quote } from '../core/rules/problems.js';
import { RULE_KINDS } from '../core/rules/schemas.js';

/** The fields of `SourceOptions`. */
export const commonOptions = {
  kind: z.enum(RULE_KINDS, `must be one of ${RULE_KINDS.join(', ')}`).optional(),
  format: z.enum(['json', 'yaml'], "must be 'json' or 'yaml'").optional(),
  name: z.string('must be text').optional(),
};

/** Node's timers take no more than about 24 days. */
export const milliseconds = z
  .number('must be a number')
  .min(1, 'must be 1 or more')
  .max(2 ** 31 - 1, 'must be less than 24 days');

/** Values are left out of the message, since an option may hold a secret. */
export function checkOptions(source: string, fields: z.ZodRawShape, options: unknown): void {
  const { error } = z.strictObject(fields).safeParse(options);
  if (!error) return;
  const problems = error.issues.map(({ path, message }) =>
    describeProblem({ field: path.length > 0 ? path.join('.') : undefined, message }),
  );
  throw new RangeError(`Invalid options for ${source}: ${problems.join('; ')}`);
}

export function checkSources(sources: readonly unknown[]): void {
  const position = sources.findIndex((source) => !isObservable(source));
  if (position === -1) return;
  throw new TypeError(
    `sources[${position}] must be an Observable of rule sets, such as fileSource(path), got ${quote(typeof sources[position])}`,
  );
}
