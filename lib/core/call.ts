import type { Selector } from './rules/schemas.js';

export interface CallOptions {
  /** Who is calling, for `limitApp` and authority rules. */
  readonly origin?: string;
  /** The resource through which the call came in, for chain rules. */
  readonly context?: string;
  /** How many calls this one counts as. Default 1. */
  readonly cost?: number;
  /** May wait up to 500 ms for room under a fail-fast limit, and is shed last. */
  readonly prioritized?: boolean;
  /** For `paramIdx` rules. Without `keys`, a rule's `key` reads the first of them. */
  readonly args?: readonly unknown[];
  /** The call comes from outside, so system rules count it and apply to it. */
  readonly inbound?: boolean;
  /** Reads the value of a rule's `key`. */
  readonly keys?: KeyReader;
  /** `Sentinel.shed` has already let this call through. */
  readonly screened?: boolean;
}

export interface KeyReader {
  read(selector: Selector): unknown;
}

/**
 * How a call ended.
 * - `error`: the work failed, and breakers count it.
 * - `ignored`: it failed through no fault of the work: a 4xx, an inner refusal, or one of `exceptionsToIgnore`.
 * - `cancelled`: the caller stopped waiting for it.
 */
export type Outcome = 'success' | 'error' | 'ignored' | 'cancelled';

/** A check's answer: `PASS`, a wait in ms, or `call.refuse()`. */
export type Answer = number;
export const PASS: Answer = 0;
export const REFUSE: Answer = -1;
/** The whole engine is in a dry run and would have refused: the call passes, and meets no further check. */
export const SPARE: Answer = -2;

/** A call as the slots see it. */
export interface Call {
  readonly resource: string;
  /** When it arrived, by the engine's clock. */
  readonly now: number;
  readonly cost: number;
  readonly inbound: boolean;
  readonly options: CallOptions;
  /** The time from its start to its response. Only for a call that has started. */
  readonly responseMs: number;
  /** When windows count it: on arrival, or at the later time whose room it borrowed. */
  readonly countedAt: number;

  /** The answer that refuses this call. `retryAfterMs` is how soon the same call could pass, if that is known. */
  refuse(retryAfterMs?: number): Answer;
  /** The answer that makes this call wait until `atMs`, and counts it then. */
  borrow(atMs: number): Answer;
  /** Asks to hear what becomes of this call, should every check agree to it. */
  hold(hold: Hold): void;
}

/** A check's stake in a call. Checks charge nothing; their holds do. */
export interface Hold {
  /** Every check has agreed. */
  commit?(call: Call): void;
  /** The wait, if there was one, is over. */
  start?(call: Call, now: number): void;
  /** The call has given its first value and goes on. */
  respond?(call: Call, verdict: Outcome): void;
  /** A call that started has ended. */
  exit?(call: Call, outcome: Outcome): void;
  /** A committed call will never start, so it must have cost nothing. */
  abandon?(call: Call): void;
}
