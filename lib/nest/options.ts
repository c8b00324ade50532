import { types } from 'node:util';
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

export const NOT_ASYNC = 'must not be async, as a selector gives its value at once';
export const notAsync = z.refine((selector) => !types.isAsyncFunction(selector), NOT_ASYNC);

const checkedElsewhere = z.unknown();
const moduleOptions = z
  .strictObject(
    {
      origin: z.custom(isSelector, 'must be a path or a function').check(notAsync),
      selectors: z.record(z.string(), callable.check(notAsync), 'must be an object of functions'),
      sources: z.array(z.unknown(), 'must be a list'),
      headers: flag,
      protect: z.enum(['all', 'decorated'], "must be 'all' or 'decorated'"),
      rules: checkedElsewhere,
      clock: checkedElsewhere,
      sampleCount: checkedElsewhere,
      coldFactor: checkedElsewhere,
      maxKeys: checkedElsewhere,
      slots: checkedElsewhere,
      dryRun: checkedElsewhere,
      signals: checkedElsewhere,
      cluster: checkedElsewhere,
    } satisfies Record<keyof SentinelModuleOptions, z.ZodType>,
    'must be an object',
  )
  .partial();

export function isSelector(option: unknown): option is Selector {
  return typeof option === 'function' || (typeof option === 'string' && option !== '');
}

export function checkModuleOptions(options: SentinelModuleOptions | undefined): SentinelModuleOptions {
  if (options === undefined) {
    throw new TypeError(
      'SentinelModule has no options. Import it only once, as SentinelModule.forRoot(), ' +
        'or with a forRootAsync whose factory returns an object',
    );
  }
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
