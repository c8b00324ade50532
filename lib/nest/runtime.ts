import type { NestSentinel } from './nest-sentinel.js';
import type { Plans } from './planning/plans.js';
import type { Transports } from './transports/transports.js';

/** What the guard, the interceptor and the wrapper share in one application. */
export class Runtime {
  readonly protectsAll: boolean;

  constructor(
    readonly sentinel: NestSentinel,
    readonly plans: Plans,
    readonly transports: Transports,
  ) {
    this.protectsAll = sentinel.options.protect !== 'decorated';
  }
}
