import { Inject, Logger, Optional } from '@nestjs/common';
import { Reflector } from '@nestjs/core';
import type { Runtime } from './runtime.js';

/** The property under which an instance with decorated methods holds its `RuntimeRef`. */
export const RUNTIME = Symbol('sentinel:runtime');
/** Holds what every Nest application has one of. An instance that was made with `new` has none. */
const APPLICATION = Symbol('sentinel:application');

export interface Bound {
  readonly [RUNTIME]?: unknown;
  readonly [APPLICATION]?: object;
}

const warned = new WeakSet<object>();

/**
 * How instances and enhancers find their application's runtime. It has no dependencies of its own, so the
 * module's async options may inject a provider that has decorated methods.
 */
export class RuntimeRef {
  current: Runtime | undefined = undefined;

  /** Without the module, an optional injection gives nothing, or a test's automatic mock. */
  static open(injected: unknown): Runtime | undefined {
    return injected instanceof RuntimeRef ? injected.current : undefined;
  }
}

/** Has Nest give each instance of a class its `RuntimeRef`, if the application has one. */
export function injectRuntime(prototype: object): void {
  for (const [key, token] of [
    [RUNTIME, RuntimeRef],
    [APPLICATION, Reflector],
  ] as const) {
    Inject(token)(prototype, key);
    Optional()(prototype, key);
  }
}

/** For an instance that has no `RuntimeRef`. Warns once in each application that has forgotten the module. */
export function warnOfMissingModule(instance: Bound | undefined, method: string): void {
  const application = instance?.[APPLICATION];
  if (application === undefined || warned.has(application)) return;
  warned.add(application);
  new Logger('Sentinel').warn(
    `${instance!.constructor.name}.${method} has @SentinelResource, but the application does not import ` +
      'SentinelModule.forRoot(), so nothing is protected.',
  );
}
