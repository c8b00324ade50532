import type { Answer, Call, Outcome } from '../call.js';
import type { Row } from '../keys/key-table.js';

/**
 * One way to enforce a count. A shaper holds only a rule's numbers. The state is passed in, so the same shaper
 * serves a whole resource or each of a rule's keys, and a new threshold can take over the old counters.
 */
export interface Shaper<State extends Row = Row, Receipt = unknown> {
  readonly limit: number;
  /** The period of `limit`. Absent for concurrency. */
  readonly windowMs: number | undefined;

  create(): State;
  check(state: State, call: Call): Answer;
  /** Charges the call. The receipt comes back with `refund` or `exit`. */
  commit(state: State, call: Call): Receipt;
  start?(state: State, call: Call, now: number): void;
  /** The call has ended and its charge stands. */
  exit?(state: State, call: Call, outcome: Outcome, receipt: Receipt): void;
  /** Takes the place of `exit` for a call that is to cost nothing. */
  refund(state: State, call: Call, now: number, receipt: Receipt): void;

  /** The limit in force, for a shaper that moves it below `limit`. */
  limitOf?(state: State, now: number): number;
  /** How many more calls would be admitted now. */
  remaining(state: State, now: number): number;
  /** The time until `remaining` grows. */
  resetMs(state: State, now: number): number;
  /** Whether the state is as good as new. */
  isIdle(state: State, now: number): boolean;
}

/** A shaper that can be held to less than its limit, as a warm-up does. */
export interface RateShaper<State extends Row = Row, Receipt = unknown> extends Shaper<State, Receipt> {
  readonly windowMs: number;
  check(state: State, call: Call, rate?: number): Answer;
  commit(state: State, call: Call, rate?: number): Receipt;
  remaining(state: State, now: number, rate?: number): number;
}
