import { z } from 'zod';
import { aboveZero, wholeAboveZero } from '../core/rules/fields.js';
import { describeProblem } from '../core/rules/problems.js';

export interface RedisStoreOptions {
  /** Starts every key. Instances with the same prefix share their limits. Default `'sentinel:'`. */
  readonly prefix?: string;
  /** How long a decision may take before this instance's share makes it. Default 100. */
  readonly timeoutMs?: number;
  /** How many instances to assume until Redis has been reached. Default 1. */
  readonly instances?: number;
}

const LONGEST_TIMEOUT_MS = 600_000;

const schema = z.strictObject({
  prefix: z
    .string('must be text')
    .refine((prefix) => !prefix.includes('{}'), 'must not hold "{}", which turns off hash tags')
    .default('sentinel:'),
  timeoutMs: aboveZero
    .refine((ms) => ms <= LONGEST_TIMEOUT_MS, `must be ${LONGEST_TIMEOUT_MS} or less`)
    .default(100),
  instances: wholeAboveZero.default(1),
});

export type StoreSettings = Readonly<z.output<typeof schema>>;

export function storeSettings(options: RedisStoreOptions): StoreSettings {
  const { data, error } = schema.safeParse(options, { reportInput: true });
  if (data) return data;
  const problems = error.issues.map(({ path, message, input }) =>
    path.length === 0 ? message : describeProblem({ field: path.join('.'), message, value: input }),
  );
  throw new TypeError(`Bad options for redisStore: ${problems.join('; ')}`);
}
