import { Round } from './round.js';

/** More concurrency is worth having while the gradient is below this. */
const BREAK_EVEN = 0.9;

/** Steps are logarithms of the factor by which the limit changes. */
const SMALLEST_STEP = 0.04;
/** On a broad peak, smaller steps among noisy calls would only wander. */
const NOISY_STEP = 0.11;
const CLEAR_STEP = 0.15;
const LARGEST_STEP = Math.LN2;
/** Too high a limit does more harm, and slows the rounds that would correct it. */
const LARGEST_STEP_UP = 0.3;
const STEP_GROWTH = 1.5;
/** Going to and fro across the knee takes up to this many steps each way, so only more are a trend. */
const STEPS_BEFORE_GROWTH = 3;

const FEWEST_CALLS = 30;
/** A round lasts until its standard error is this share of the step that it judges. */
const PRECISION = 0.2;
/** In response times. A shorter round would hold only the quickest of its calls. */
const SHORTEST_ROUND = 8;
const LONGEST_ROUND = 100;

const FEWEST_CALLS_WHILE_CALM = 100;
const CALM_ROUNDS_REMEMBERED = 100;
const ROUNDS_OF_REST = 24;
/** Below this share of successes there is no gradient left to follow. */
const COLLAPSED = 0.1;
/** With fewer calls at once, slowness is not our doing. */
const FEWEST_TO_BLAME = 4;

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
  private round = new Round(0, 0);
  /** The round that the present one is measured against. Absent while no search is on. */
  private previous: { limit: number; slowness: number; error: number } | undefined = undefined;
  /** The limit was reached in the last round, or since. */
  private pressed = false;
  private step = 0;
  private stepsOneWay = 0;
  private usualSlowness = 0;
  private calmRounds = 0;
  private roundsOfRest = 0;

  admitted(roomInUse: number, ceiling: number): void {
    const { round } = this;
    round.peak = Math.max(round.peak, roomInUse);
    if (roomInUse < Math.min(this.limit, ceiling)) return;
    // A round that began before the overload would make this limit look better than it is.
    if (this.pressed) round.full = true;
    else this.round = round.next(roomInUse);
    this.pressed = true;
  }

  ended(responseMs: number, succeeded: boolean, inFlight: number, ceiling: number): void {
    const { round } = this;
    round.add(responseMs, succeeded);
    if (round.calls < FEWEST_CALLS || round.calls < round.peak) return;
    const limit = Math.min(this.limit, ceiling);
    const wanted = this.nextLimit(limit);
    if (wanted === undefined) return;

    const next = Math.max(1, Math.min(wanted, ceiling));
    if (next === this.previous?.limit) this.rest(next === ceiling ? ROUNDS_OF_REST : 0);
    this.limit = next === ceiling ? Infinity : next;
    this.pressed = round.full || this.previous !== undefined;
    this.round = round.next(next === limit ? 0 : inFlight + Math.min(next, 2 * round.peak));
  }

  /** Nothing if this round must go on. */
  private nextLimit(limit: number): number | undefined {
    const { round } = this;
    const inUse = Math.min(round.peak, limit);
    if (round.successShare < COLLAPSED && inUse >= FEWEST_TO_BLAME) return this.move(inUse, -LARGEST_STEP);
    if (!round.full) return round.calls < FEWEST_CALLS_WHILE_CALM ? undefined : this.watch(limit, inUse);
    if (round.calls < SHORTEST_ROUND * limit) return undefined;
    if (this.previous !== undefined) return this.followGradient(limit, this.previous);
    if (this.roundsOfRest-- > 0) return this.watch(limit, inUse);
    if (limit === 1) return this.move(limit, SMALLEST_STEP);
    // The first search may be far from the knee, and what seemed usual may already have been overload.
    return this.step === 0 ? this.move(limit, -LARGEST_STEP) : this.backOff(limit, this.usualSlowness);
  }

  private followGradient(limit: number, previous: NonNullable<typeof this.previous>): number | undefined {
    const { slowness, error, calls } = this.round;
    const moved = Math.log(limit / previous.limit);
    const slowed = slowness - previous.slowness;
    const dependencyChanged =
      slowed - 3 * Math.hypot(error, previous.error) > 3 * Math.max(moved, 0) + CLEAR_STEP;
    if (dependencyChanged) return this.startOver(limit, previous.slowness);
    if (error > PRECISION * Math.abs(moved) && calls < LONGEST_ROUND * limit) return undefined;

    const direction = slowed / moved < BREAK_EVEN ? 1 : -1;
    const turned = direction !== Math.sign(this.step);
    const growth = turned ? 1 / 2 : this.stepsOneWay >= STEPS_BEFORE_GROWTH ? STEP_GROWTH : 1;
    const aboveNoise = Math.max(Math.min(5 * error, NOISY_STEP), Math.min(2.3 * error, CLEAR_STEP));
    return this.move(limit, direction * Math.max(Math.abs(this.step) * growth, aboveNoise, SMALLEST_STEP));
  }

  /** While the limit is not in the way, only a doubling of response times starts a search, from what is in use. */
  private watch(limit: number, inUse: number): number {
    const { slowness, error, full } = this.round;
    const doubled = this.calmRounds > 0 && slowness - 3 * error > this.usualSlowness + Math.LN2;
    if (doubled && inUse >= FEWEST_TO_BLAME) return this.backOff(inUse, this.usualSlowness);
    this.previous = undefined;
    this.usualSlowness +=
      (slowness - this.usualSlowness) / Math.min(++this.calmRounds, CALM_ROUNDS_REMEMBERED);
    return full ? limit : Math.max(limit, 2 * inUse);
  }

  /** A round in which the dependency changed is no yardstick, so the next one backs off by what slowness remains. */
  private startOver(limit: number, earlierSlowness: number): number {
    const next = this.backOff(limit, earlierSlowness);
    this.previous = undefined;
    this.usualSlowness = earlierSlowness;
    return next;
  }

  /** Response times that have grown fourfold call for half the limit. */
  private backOff(from: number, earlierSlowness: number): number {
    return this.move(from, -Math.max((this.round.slowness - earlierSlowness) / 2, CLEAR_STEP));
  }

  private move(from: number, step: number): number {
    const { slowness, error } = this.round;
    const direction = Math.sign(step);
    this.previous = { limit: from, slowness, error };
    this.usualSlowness = slowness;
    this.calmRounds = 1;
    this.roundsOfRest = 0;
    this.stepsOneWay = direction === Math.sign(this.step) ? this.stepsOneWay + 1 : 1;
    this.step = Math.min(Math.max(step, -LARGEST_STEP), LARGEST_STEP_UP);
    const to = Math.round(from * Math.exp(this.step));
    return to === from ? from + direction : to;
  }

  /** The search has run into 1 or the rule's count, and stays there that long before it tries the other way. */
  private rest(rounds: number): void {
    this.previous = undefined;
    this.roundsOfRest = rounds;
  }
}
