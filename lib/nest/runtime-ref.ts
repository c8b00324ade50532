import type { Runtime } from './runtime.js';

/** The property under which an instance with decorated methods holds its `RuntimeRef`. */
export const RUNTIME = Symbol('sentinel:runtime');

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
