import type { Answer } from '../core/call.js';
import type { SharedLimit } from './shared-limit.js';

/** A call's need of one shared counter. */
export class Claim {
  /** What Redis said was left after this call. */
  remaining: number | undefined = undefined;
  resetMs = 0;
  /** The receipt: where in its counter's time the call was put, and how much of it the call took. */
  time = 0;
  length = 0;

  constructor(
    readonly limit: SharedLimit,
    readonly key: string,
    /** The answer of this instance's share, which stands if Redis gives none. */
    readonly byShare: Answer,
    readonly shareRetryMs: number | undefined,
  ) {}

  note(remaining: number, resetMs: number, time: number): void {
    this.remaining = remaining;
    this.resetMs = resetMs;
    this.time = time;
  }
}

/** A claim that was refused, and how soon it could pass. */
export type Denial = readonly [claim: Claim, retryAfterMs: number | undefined];
