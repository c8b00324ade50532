import { Round } from './round.js';

/** More concurrency is worth having while response time grows by less than this share of it. */
const BREAK_EVEN = 0.75;
/** Steps are logarithms: from 4% to double or half. */
const SMALLEST_STEP = 0.04;
const FIRST_STEP = 0.15;
const LARGEST_STEP = Math.LN2;
const STEP_GROWTH = 1.5;

const FEWEST_CALLS = 16;
const FEWEST_CALLS_WHILE_CALM = 100;
/** A round ends once its result is beyond doubt, or this precise, or has taken this many response times. */
const PRECISE_ENOUGH = 0.015;
const LONGEST_ROUND = 50;

/** Below this share of successes there is no gradient left to follow. */
const COLLAPSED = 0.1;
/** With fewer calls at once, slowness is not our doing. */
const FEWEST_TO_BLAME = 4;
const ROUNDS_OF_REST = 8;

/**
 * Finds the concurrency limit that gets most done. By Little's law `goodput = limit / response time`, so it grows
 * with the limit while
 *
 *     gradient = Δ ln(response time) / Δ ln(limit)
 *
 * is below 1. The gradient is 0 where the dependency has room, 1 where calls only queue, and more where it
 * collapses. Each round measures it against the previous round, and steps the limit up or down. Steps grow while
 * the direction holds and shrink when it turns, so the limit settles around the knee, and follows when that moves.
 *
 * No estimate of the unloaded response time is needed, which could not be had under lasting overload.
 */
export class GradientSearch {
  /** Infinite while the rule's count is the limit. */
  limit = Infinity;
  private round = new Round(0);
  /** The round that the present one is measured against. Absent while the limit is not being searched for. */
  private previous: { limit: number; slowness: number; error: number } | undefined = undefined;
  private step = 0;
  private usualSlowness = Infinity;
  private roundsOfRest = 0;

  admitted(roomInUse: number, ceiling: number): void {
    const { round } = this;
    round.peak = Math.max(round.peak, roomInUse);
    if (roomInUse + 1 > Math.min(this.limit, ceiling)) round.full = true;
  }

  ended(responseMs: number, succeeded: boolean, inFlight: number, ceiling: number): void {
    const { round } = this;
    round.add(responseMs, succeeded);
    if (round.calls < FEWEST_CALLS || round.calls < round.peak) return;
    const limit = Math.min(this.limit, ceiling);
    const wanted = this.next(limit);
    if (wanted === undefined) return;

    const next = Math.max(1, Math.min(wanted, ceiling));
    if (next === this.previous?.limit) this.rest();
    this.limit = next === ceiling ? Infinity : next;
    this.round = new Round(next === limit ? 0 : inFlight);
    this.round.peak = Math.min(inFlight, next);
  }

  /** The limit for the next round, or nothing if this one must go on. */
  private next(limit: number): number | undefined {
    const { round, previous } = this;
    const inUse = Math.min(round.peak, limit);
    if (round.successShare < COLLAPSED && round.peak >= FEWEST_TO_BLAME)
      return this.move(inUse, -LARGEST_STEP);
    if (!round.full) return round.calls < FEWEST_CALLS_WHILE_CALM ? undefined : this.watch(limit, inUse);
    if (previous === undefined) {
      if (this.roundsOfRest-- > 0) return this.watch(limit, inUse);
      return this.move(limit, limit === 1 ? SMALLEST_STEP : -this.stepForSlowdown(this.usualSlowness));
    }

    const moved = Math.log(limit / previous.limit);
    const slowed = round.slowness - previous.slowness;
    const excess = slowed - BREAK_EVEN * moved;
    const doubt = Math.hypot(round.error, previous.error);
    const settled = round.error < PRECISE_ENOUGH || round.calls >= LONGEST_ROUND * limit;
    if (!settled && Math.abs(excess) < 3 * doubt) return undefined;

    // No step of ours explains this much: the dependency has changed.
    if (slowed - 3 * doubt > Math.max(3 * moved, 0) + FIRST_STEP)
      return this.move(limit, -this.stepForSlowdown(previous.slowness));
    const direction = excess * moved < 0 ? 1 : -1;
    const size = Math.abs(this.step) * (direction === Math.sign(this.step) ? STEP_GROWTH : 1 / 2);
    return this.move(limit, direction * Math.max(size, SMALLEST_STEP, 2 * round.error));
  }

  /** While the limit is not in the way, only a doubling of response times starts a search, from what is in use. */
  private watch(limit: number, inUse: number): number {
    const { slowness, error, full } = this.round;
    if (slowness - 2 * error > this.usualSlowness + Math.LN2 && inUse >= FEWEST_TO_BLAME)
      return this.move(inUse, -this.stepForSlowdown(this.usualSlowness));
    this.previous = undefined;
    this.usualSlowness = Math.min(this.usualSlowness + SMALLEST_STEP / 4, slowness + 2 * error);
    return full ? limit : Math.max(limit, 2 * inUse);
  }

  /** Times that have grown fourfold call for half the limit. */
  private stepForSlowdown(from: number): number {
    return Math.max((this.round.slowness - from) / 2, SMALLEST_STEP);
  }

  private move(from: number, step: number): number {
    const { slowness, error } = this.round;
    this.previous = { limit: from, slowness, error };
    this.usualSlowness = slowness + 2 * error;
    this.roundsOfRest = 0;
    this.step = Math.sign(step) * Math.min(Math.abs(step), LARGEST_STEP);
    const to = Math.round(from * Math.exp(this.step));
    return to === from ? from + Math.sign(step) : to;
  }

  /** The search has run into 1 or the rule's count, and stays there a while before it tries the other way. */
  private rest(): void {
    this.previous = undefined;
    this.roundsOfRest = ROUNDS_OF_REST;
  }
}
