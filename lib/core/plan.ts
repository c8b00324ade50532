import type { Check } from './check.js';
import type { Memories } from './memory.js';
import type { Breaker } from './slots/breaker.js';

/** What one resource's calls must pass. */
export interface Plan {
  /** In Sentinel's order: authority, system, hot parameter, flow, breaker, and then users' own slots. */
  readonly checks: readonly Check[];
  /** In place of `checks`, for each origin that has flow rules of its own. A call never visits other origins' rules. */
  readonly checksByOrigin: ReadonlyMap<string | undefined, readonly Check[]> | undefined;
  readonly breakers: readonly Breaker[];
  /** Some check looks at the call's arguments. */
  readonly readsArgs: boolean;
  readonly hasRules: boolean;
  /** @internal */
  readonly memories: Memories;
}

export function checksFor(plan: Plan, origin: string | undefined): readonly Check[] {
  return plan.checksByOrigin?.get(origin) ?? plan.checks;
}

/** Whether forgetting the plan's state would change no decision. */
export function isIdle({ checks, checksByOrigin }: Plan, now: number): boolean {
  return [checks, ...(checksByOrigin?.values() ?? [])].flat().every((check) => check.isIdle?.(now) ?? true);
}
