import type { EventLoop } from './event-loop.js';
import { Peak } from './peak.js';

/** What calls cost longer ago than this is forgotten. */
export const COST_MEMORY_MS = 1000;
/** A turn shorter than this share of a period proves nothing. */
const TELLING_SHARE = 0.25;
/** A turn bears the estimate out if it lasts between these multiples of it. */
const FIT = { least: 0.8, most: 2 };
/** A loop that keeps up gathers less work in a pause than the pause was long. One that does not gathers this much more. */
const GROWTH = 1.5;

/**
 * Estimates the work that admitted calls have yet to do, at the least that calls have lately cost. Calls may be
 * cheaper still, so it is believed only for a period after a long turn has shown that the work is real and growing.
 */
export class WorkAhead {
  private readonly callsPerMs = new Peak();
  /** Between one call and the next. */
  private readonly pauses = new Peak();
  private lastCallsPerMs = 0;
  private msPerCall = 0;
  private aheadMs = 0;
  private reckonedAt = 0;
  private provenAt = -Infinity;

  constructor(private readonly loop: EventLoop) {}

  /** After each period: the calls that it served for each busy ms, or 0 if it does not tell what they cost. */
  learn(callsPerMs: number, now: number): void {
    // Calls whose work falls in the next period make their own look cheap, so two periods must agree.
    this.callsPerMs.add(Math.min(callsPerMs, this.lastCallsPerMs), now);
    this.lastCallsPerMs = callsPerMs;
    this.msPerCall = 1 / (this.callsPerMs.after(now - COST_MEMORY_MS) || Infinity);
  }

  /** What a call would wait behind, or 0 if the estimate is not to be believed. */
  delayMs(now: number, periodMs: number): number {
    const pauseMs = now - this.reckonedAt;
    const tellingMs = TELLING_SHARE * periodMs;
    if (pauseMs > tellingMs && this.isBorneOut(tellingMs) && this.hasGrown(periodMs)) this.provenAt = now;
    if (pauseMs > tellingMs / GROWTH) this.pauses.add(pauseMs, now);
    this.aheadMs = Math.max(this.aheadMs - pauseMs, 0);
    this.reckonedAt = now;
    return now - this.provenAt < periodMs ? this.aheadMs : 0;
  }

  addCall(): void {
    this.aheadMs += this.msPerCall;
  }

  private isBorneOut(tellingMs: number): boolean {
    const { loop, reckonedAt, aheadMs } = this;
    const fit = loop.lengths.after(reckonedAt) / aheadMs;
    return fit > FIT.least && fit <= FIT.most && loop.strain.after(reckonedAt) > tellingMs;
  }

  /** Work that has grown need not go on growing to stay believed. */
  private hasGrown(periodMs: number): boolean {
    const sinceMs = this.reckonedAt - periodMs;
    return this.provenAt > sinceMs || this.aheadMs > GROWTH * this.pauses.after(sinceMs);
  }
}
