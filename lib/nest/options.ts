import type { ExecutionContext } from '@nestjs/common';
import { z } from 'zod';
import {
  describeProblem,
  type RuleProblem,
  type RuleSet,
  type Selector,
  type SentinelOptions,
} from '../core/index.js';
import type { RuleSource } from '../sources/index.js';

// Declared as a method, whose parameters are bivariant, so that users can name their own request type.
export type RequestSelector<Value = unknown> = {
  // eslint-disable-next-line @typescript-eslint/no-explicit-any -- the request's type is the application's
  select(request: any, executionContext: ExecutionContext): Value;
}['select'];

export interface SentinelModuleOptions extends SentinelOptions {
  /** Who is calling: a path into the request, a function, or a name in `selectors`. Default: no origin. */
  readonly origin?: string | RequestSelector;
  /** Functions that rules in files and in the console can name as their `key`. */
  readonly selectors?: Readonly<Record<string, RequestSelector>>;
  /** Rules that replace those of the decorators. */
  readonly rules?: RuleSet;
  /** Live rules, lowest layer first. */
  readonly sources?: readonly RuleSource[];
  /** Add the `RateLimit` and `RateLimit-Policy` fields to HTTP replies. */
  readonly headers?: boolean;
  /** Which entry points are resources: `'all'` (the default), or only the `'decorated'` ones. */
  readonly protect?: 'all' | 'decorated';
}

export const callable = z.custom((value) => typeof value === 'function', 'must be a function');
export const flag = z.boolean('must be true or false');

// The engine checks the options that are its own.
const moduleOptions = z.object(
  {
    origin: z.custom(isSelector, 'must be a path or a function').optional(),
    selectors: z.record(z.string(), callable, 'must be an object of functions').optional(),
    sources: z.array(z.unknown(), 'must be a list').optional(),
    headers: flag.optional(),
    protect: z.enum(['all', 'decorated'], "must be 'all' or 'decorated'").optional(),
  },
  'must be an object',
);

export function isSelector(option: unknown): option is Selector {
  return typeof option === 'function' || (typeof option === 'string' && option !== '');
}

export function checkModuleOptions(options: SentinelModuleOptions): SentinelModuleOptions {
  checkOptions(moduleOptions, options, 'SentinelModule');
  return options;
}

/** Throws an error that names the place, and each wrong field with its value. */
export function checkOptions(schema: z.ZodType, options: unknown, place: string): void {
  const { error } = schema.safeParse(options, { reportInput: true });
  if (!error) return;
  const problems = error.issues.flatMap((issue): RuleProblem[] =>
    issue.code === 'unrecognized_keys'
      ? issue.keys.map((field) => ({ field, message: 'is not an option' }))
      : [{ field: issue.path.join('.') || undefined, message: issue.message, value: issue.input }],
  );
  throw new TypeError(`Invalid Sentinel options in ${place}: ${problems.map(describeProblem).join('; ')}`);
}
