import { applyDecorators, type DynamicModule, type INestApplicationContext } from '@nestjs/common';
import { Sentinel, SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { UNREACHED } from '../support/index.js';

export type Mode = 'bare' | 'all' | 'decorated';

export interface Protection {
  readonly imports: DynamicModule[];
  readonly Limited: () => MethodDecorator;
}

export function protection(mode: Mode): Protection {
  if (mode === 'bare') return { imports: [], Limited: () => applyDecorators() };
  return {
    imports: [SentinelModule.forRoot({ protect: mode })],
    Limited: () => SentinelResource({ flowRules: [{ count: UNREACHED }] }),
  };
}

/** A limiter that misses the calls would look very cheap. */
export function assertCounted(app: INestApplicationContext): void {
  const resources = app.get(Sentinel).resources();
  if (!resources.some(({ totals }) => totals.passed > 0)) throw new Error('Sentinel saw none of the calls');
}
