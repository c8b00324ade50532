import type { Answer, Call, Outcome } from '../call.js';
import { Row } from '../keys/key-table.js';
import type { RateShaper } from './shaper.js';

export const REMEMBERED_WINDOWS = 60;

/** The last turn given out is `leadMs` after `atMs`. Adding costs straight onto an epoch time would drift. */
export class Pace extends Row {
  atMs = -Infinity;
  leadMs = 0;
  last: Turn | undefined = undefined;
}

/** A call's place in the queue, kept so that it can be given back. */
interface Turn {
  readonly costMs: number;
  ahead: Turn | undefined;
  givenBack: boolean;
}

/**
 * Spaces calls evenly. With `costMs = window * cost / limit`, a call waits `last turn + costMs - now`, and is
 * refused if that is above `maxWaitMs`.
 */
export class Pacer implements RateShaper<Pace, Turn> {
  constructor(
    readonly limit: number,
    readonly windowMs: number,
    readonly maxWaitMs: number,
  ) {}

  create(): Pace {
    return new Pace();
  }

  check(pace: Pace, call: Call, rate: number = this.limit): Answer {
    if (rate === 0) return call.refuse();
    if (call.cost === 0) return 0;
    const waitMs = toNanosecond(waitFor(pace, this.costMs(call.cost, rate), call.now));
    return waitMs > this.maxWaitMs ? call.refuse(waitMs - this.maxWaitMs) : waitMs;
  }

  commit(pace: Pace, call: Call, rate: number = this.limit): Turn {
    const turn: Turn = { costMs: this.costMs(call.cost, rate), ahead: undefined, givenBack: false };
    if (call.cost === 0) return turn;
    pace.leadMs = waitFor(pace, turn.costMs, call.now);
    pace.atMs = call.now;
    if (pace.leadMs > 0) turn.ahead = pace.last;
    return (pace.last = turn);
  }

  exit(pace: Pace, _call: Call, _outcome: Outcome, turn: Turn): void {
    turn.ahead = undefined;
    if (pace.last === turn) pace.last = undefined;
  }

  /** Only turns at the end of the queue can be handed out again: those behind a gap already have their times. */
  refund(pace: Pace, _call: Call, _now: number, turn: Turn): void {
    turn.givenBack = true;
    for (; pace.last?.givenBack; pace.last = pace.last.ahead) pace.leadMs -= pace.last.costMs;
  }

  remaining(pace: Pace, now: number, rate: number = this.limit): number {
    if (rate === 0) return 0;
    const costMs = this.costMs(1, rate);
    return Math.max(0, Math.floor(toNanosecond((this.maxWaitMs - waitFor(pace, costMs, now)) / costMs)) + 1);
  }

  resetMs(pace: Pace, now: number): number {
    if (this.limit === 0) return 0;
    const costMs = this.costMs(1, this.limit);
    return Math.min(waitFor(pace, costMs, now), costMs);
  }

  /** A call waits for its own cost, so the last turn matters for as long as a large batch would take. */
  isIdle(pace: Pace, now: number): boolean {
    return waitFor(pace, REMEMBERED_WINDOWS * this.windowMs, now) === 0;
  }

  private costMs(cost: number, rate: number): number {
    return (this.windowMs * cost) / rate;
  }
}

function waitFor(pace: Pace, costMs: number, now: number): number {
  return Math.max(0, pace.leadMs + costMs - (now - pace.atMs));
}

/** So that three thirds of a second are a second. */
function toNanosecond(ms: number): number {
  return Math.round(ms * 1e6) / 1e6;
}
