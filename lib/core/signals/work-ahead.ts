import type { Call } from '../call.js';
import type { EventLoop } from './event-loop.js';
import { Peak } from './peak.js';

const COST_MEMORY_MS = 1000;
/** A turn shorter than this share of the limit proves nothing. */
const TELLING_SHARE = 0.25;

/**
 * Estimates the work that admitted calls have yet to do, at the least that calls have lately cost. Calls may be
 * cheaper still, so it is believed only just after it has foretold a long turn.
 */
export class WorkAhead {
  private readonly callsPerMs = new Peak();
  private msPerCall = 0;
  private aheadMs = 0;
  private reckonedAt = 0;
  private provenAt = -Infinity;

  constructor(private readonly loop: EventLoop) {}

  /** After each period: the calls that it served for each busy ms, or 0 if it does not tell what they cost. */
  learn(callsPerMs: number, now: number): void {
    this.callsPerMs.add(callsPerMs, now);
    this.msPerCall = 1 / (this.callsPerMs.after(now - COST_MEMORY_MS) || Infinity);
  }

  /** What a call would wait behind, or 0 if the estimate is not to be believed. */
  delayMs({ now }: Call, limitMs: number): number {
    const passedMs = now - this.reckonedAt;
    const tellingMs = TELLING_SHARE * limitMs;
    const isForetold = passedMs > tellingMs && this.aheadMs >= passedMs / 2;
    if (isForetold && this.loop.strain.after(this.reckonedAt) > tellingMs) this.provenAt = now;
    this.aheadMs = Math.max(this.aheadMs - passedMs, 0);
    this.reckonedAt = now;
    return now - this.provenAt < limitMs ? this.aheadMs : 0;
  }

  addCall(): void {
    this.aheadMs += this.msPerCall;
  }
}
