import type { Answer, Call } from './call.js';
import type { BlockKind } from './refusal.js';
import type { Rule, ShapingRule } from './rules/schemas.js';

/** One rule, made ready for one resource. */
export interface Check {
  readonly kind: BlockKind;
  /** Absent for a user's own slot. */
  readonly rule?: Rule;
  /** Answers without charging anything. To charge the call, it leaves a hold on it. */
  check(call: Call): Answer;
  /** What this call's caller has left, if the check is a limit that applies to it. */
  quota?(call: Call): Quota | undefined;
  /** Whether forgetting its state would change no decision. Absent if it keeps none. */
  isIdle?(now: number): boolean;
}

export interface Quota {
  readonly rule: ShapingRule;
  readonly limit: number;
  /** The period of `limit`. Absent for a concurrency limit. */
  readonly windowMs: number | undefined;
  readonly remaining: number;
  /** The time until there is more. */
  readonly resetMs: number;
}
