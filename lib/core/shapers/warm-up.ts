import type { Answer, Call, Outcome } from '../call.js';
import { Row } from '../keys/key-table.js';
import type { RateShaper, Shaper } from './shaper.js';

/** A small integer, as any other number would cost each key 16 bytes for each field that holds it. */
const NEVER = -(2 ** 30);

/** Time is counted in ticks, each as long as the rule's window: by default, epoch seconds. */
export class Warmth<Inner> extends Row {
  /** The tick in which `tokens` was last brought up to date. */
  syncedTick = NEVER;
  passedTick = NEVER;
  passedInTick = 0;
  passedTickBefore = 0;
  /** The last tick in which a call left no room for another like it. */
  fullTick = NEVER;

  constructor(
    readonly inner: Inner,
    public tokens: number,
    /** The `max` that `tokens` refers to. */
    public scale: number,
  ) {
    super();
  }
}

/**
 * Raises another shaper's rate from `limit / coldFactor` to `limit` as calls pass. Stored tokens measure how
 * cold it is: each pass uses one up, and quiet ticks put them back.
 *
 *     warn = period * limit / (coldFactor - 1)
 *     max  = warn + 2 * period * limit / (coldFactor + 1)
 *     rate = limit * (max - warn) / ((coldFactor - 1) * (tokens - warn) + max - warn)     above warn
 */
export class WarmUp<Inner extends Row, Receipt> implements Shaper<Warmth<Inner>, Receipt> {
  readonly limit: number;
  readonly windowMs: number;
  readonly warn: number;
  readonly max: number;
  /** Fewer passes than this in a tick let it cool. */
  readonly coldPasses: number;

  constructor(
    readonly inner: RateShaper<Inner, Receipt>,
    periodMs: number,
    readonly coldFactor: number,
    /** False copies Java Sentinel, which cools even while it is refusing calls if too few fit its cold rate. */
    readonly warmsWhenFull: boolean,
  ) {
    this.limit = inner.limit;
    this.windowMs = inner.windowMs;
    const passesInPeriod = (periodMs / this.windowMs) * this.limit;
    this.warn = Math.floor(Math.floor(passesInPeriod) / (coldFactor - 1));
    this.max = this.warn + Math.floor((2 * passesInPeriod) / (coldFactor + 1));
    this.coldPasses = Math.floor(Math.floor(this.limit) / coldFactor);
  }

  create(): Warmth<Inner> {
    return new Warmth(this.inner.create(), this.max, this.max);
  }

  check(warmth: Warmth<Inner>, call: Call): Answer {
    return this.inner.check(warmth.inner, call, this.rate(warmth, call.now));
  }

  commit(warmth: Warmth<Inner>, call: Call): Receipt {
    const { now, cost } = call;
    const rate = this.rate(warmth, now);
    const receipt = this.inner.commit(warmth.inner, call, rate);
    if (this.warmsWhenFull && this.inner.remaining(warmth.inner, now, rate) < cost)
      warmth.fullTick = this.tickOf(now);
    return receipt;
  }

  /** A pass counts in the tick in which it starts, not that in which it joined a queue. */
  start(warmth: Warmth<Inner>, call: Call, now: number): void {
    const tick = this.tickOf(now);
    if (tick !== warmth.passedTick) {
      warmth.passedTickBefore = passedIn(warmth, tick - 1);
      warmth.passedInTick = 0;
      warmth.passedTick = tick;
    }
    warmth.passedInTick += call.cost;
  }

  exit(warmth: Warmth<Inner>, call: Call, outcome: Outcome, receipt: Receipt): void {
    this.inner.exit?.(warmth.inner, call, outcome, receipt);
  }

  refund(warmth: Warmth<Inner>, call: Call, now: number, receipt: Receipt): void {
    this.inner.refund(warmth.inner, call, now, receipt);
  }

  remaining(warmth: Warmth<Inner>, now: number): number {
    return this.inner.remaining(warmth.inner, now, this.rate(warmth, now));
  }

  resetMs(warmth: Warmth<Inner>, now: number): number {
    return this.inner.resetMs(warmth.inner, now);
  }

  isIdle(warmth: Warmth<Inner>, now: number): boolean {
    const tick = this.tickOf(now);
    const cold = tick > warmth.passedTick + 1 && this.refilled(warmth, tick) === this.max;
    return cold && this.inner.isIdle(warmth.inner, now);
  }

  tickOf(now: number): number {
    return Math.floor(now / this.windowMs);
  }

  private rate(warmth: Warmth<Inner>, now: number): number {
    this.sync(warmth, this.tickOf(now));
    const { limit, warn, max } = this;
    if (warmth.tokens <= warn) return limit;
    // One division of exact products, so that a whole-number rate comes out whole.
    const rate = (limit * (max - warn)) / ((this.coldFactor - 1) * (warmth.tokens - warn) + max - warn);
    // Below one call in a tick it would cool as fast as it warms.
    return Math.max(rate, 1);
  }

  private sync(warmth: Warmth<Inner>, tick: number): void {
    if (warmth.scale !== this.max) {
      // The threshold has changed: stay as far along the ramp as before.
      warmth.tokens = warmth.scale === 0 ? this.max : Math.floor((warmth.tokens * this.max) / warmth.scale);
      warmth.scale = this.max;
    }
    if (tick <= warmth.syncedTick) return;
    const passed = passedIn(warmth, tick - 1);
    const quiet = passed === 0 || (passed < this.coldPasses && warmth.fullTick !== tick - 1);
    if (quiet || warmth.tokens < this.warn) warmth.tokens = this.refilled(warmth, tick);
    warmth.tokens = Math.max(0, warmth.tokens - passed);
    warmth.syncedTick = tick;
  }

  private refilled({ tokens, syncedTick }: Warmth<Inner>, tick: number): number {
    return this.limit === 0 ? 0 : Math.min(this.max, Math.floor(tokens + (tick - syncedTick) * this.limit));
  }
}

function passedIn(warmth: Warmth<unknown>, tick: number): number {
  if (tick === warmth.passedTick) return warmth.passedInTick;
  return tick === warmth.passedTick - 1 ? warmth.passedTickBefore : 0;
}
