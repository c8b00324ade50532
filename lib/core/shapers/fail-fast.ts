import { PASS, type Answer, type Call } from '../call.js';
import type { Geometry } from '../statistics/geometry.js';
import { Meter } from '../statistics/meter.js';
import { EPSILON } from '../statistics/sliding-window.js';
import type { RateShaper } from './shaper.js';

/** A prioritized call may borrow room that is less than this far away. */
export const BORROW_HORIZON_MS = 500;

/** Admits a call if `passed in the window + cost <= limit`, and otherwise refuses it at once. */
export class FailFast implements RateShaper<Meter, void> {
  constructor(
    readonly limit: number,
    readonly geometry: Geometry,
    readonly lends: boolean,
  ) {}

  get windowMs(): number {
    return this.geometry.spanMs;
  }

  create(): Meter {
    return new Meter();
  }

  check(meter: Meter, call: Call, rate: number = this.limit): Answer {
    const { cost, now } = call;
    if (cost > this.limit || this.limit === 0) return call.refuse();
    // A batch above a warm-up's present rate passes alone, or it never would.
    const roomAt = meter.fallsTo(Math.max(rate - cost, 0), now, this.geometry);
    return roomAt === now ? PASS : this.borrowOrRefuse(call, roomAt);
  }

  commit(meter: Meter, call: Call): void {
    meter.add(call.cost, call.countedAt, call.now, this.geometry);
  }

  refund(meter: Meter, call: Call, now: number): void {
    meter.remove(call.cost, call.countedAt, now, this.geometry);
  }

  remaining(meter: Meter, now: number, rate: number = this.limit): number {
    return Math.max(0, Math.floor(rate - meter.sum(now, this.geometry) + EPSILON));
  }

  resetMs(meter: Meter, now: number): number {
    const level = Math.min(meter.sum(now, this.geometry), this.limit) - 1;
    return meter.fallsTo(Math.max(level, 0), now, this.geometry) - now;
  }

  isIdle(meter: Meter, now: number): boolean {
    return meter.sum(now, this.geometry) === 0;
  }

  private borrowOrRefuse(call: Call, roomAt: number): Answer {
    const inMs = roomAt - call.now;
    const borrows = this.lends && inMs < BORROW_HORIZON_MS && call.options.prioritized;
    return borrows ? call.borrow(roomAt) : call.refuse(inMs);
  }
}
