import type { CanActivate, FactoryProvider, ModuleMetadata, Type } from '@nestjs/common';
import { z } from 'zod';

export interface SentinelConsoleOptions {
  /** The secret that people sign in with, and that programs send as `Authorization: Bearer`. */
  readonly token?: string;
  /** Your own check, in place of a token. A class can inject what global modules and `imports` export. */
  readonly guard?: Type<CanActivate> | CanActivate;
  /** Where the console is served, from the server's root. Default `'sentinel'`. */
  readonly path?: string;
}

export type SentinelConsoleAsyncOptions = Pick<ModuleMetadata, 'imports'> &
  Pick<FactoryProvider<SentinelConsoleOptions>, 'useFactory' | 'inject'>;

export const CONSOLE_OPTIONS = Symbol('SentinelConsoleOptions');

const optionsSchema = z
  .object(
    {
      token: z
        .string('token must be text')
        .trim()
        .regex(/^[ -~]+$/, 'token must be printable ASCII, and not blank')
        .optional(),
      guard: z
        .custom<Type<CanActivate> | CanActivate>(isGuard, 'guard must have a canActivate method')
        .optional(),
      path: z
        .string('path must be text')
        .regex(/^\/?([\w~-][\w.~-]*(\/|$))+$/, 'path must be plain segments, such as "ops/sentinel"')
        .default('sentinel')
        .transform((path) => `/${path.replace(/^\/|\/$/g, '')}`),
    },
    'it needs a token or a guard',
  )
  .refine(({ token, guard }) => token !== undefined || guard !== undefined, 'it needs a token or a guard')
  .refine(
    ({ token, guard }) => token === undefined || guard === undefined,
    'it takes a token or a guard, not both',
  );

export type ConsoleSettings = z.output<typeof optionsSchema>;

/** The messages quote no value, as one of them is a secret. */
export function consoleSettings(options: unknown): ConsoleSettings {
  const { data, error } = optionsSchema.safeParse(options);
  if (data) return data;
  throw new TypeError(
    `SentinelConsoleModule cannot start: ${error.issues.map(({ message }) => message).join('; ')}`,
  );
}

function isGuard(guard: unknown): boolean {
  return (
    typeof guard === 'function' || typeof (guard as Partial<CanActivate> | null)?.canActivate === 'function'
  );
}
