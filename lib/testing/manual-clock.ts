import { setImmediate as letPromisesSettle } from 'node:timers/promises';
import type { Clock, ScheduleOptions, Wait } from '../core/time/clock.js';
import { WaitQueue } from '../core/time/wait-queue.js';

/** A clock that moves only when told to, so that tests of limits need no sleep. */
export class ManualClock implements Clock {
  private readonly waits = new WaitQueue();

  constructor(private epochMs: number = 0) {
    if (!Number.isFinite(epochMs)) throw new RangeError(`epochMs must be a finite number, got ${epochMs}`);
  }

  now(): number {
    return this.epochMs;
  }

  schedule(atMs: number, callback: () => void, options?: ScheduleOptions): Wait {
    return this.waits.add(atMs, callback, options?.background);
  }

  /** Moves time on. Each wait that falls due is released at its own time, and what awaited it runs before the next. */
  async advance(ms: number): Promise<void> {
    if (!(ms >= 0 && ms < Infinity))
      throw new RangeError(`ms must be a finite number of 0 or more, got ${ms}`);
    const target = this.epochMs + ms;
    await letPromisesSettle();
    for (let wait = this.waits.takeDue(target); wait; wait = this.waits.takeDue(target)) {
      this.epochMs = Math.max(this.epochMs, wait.atMs);
      wait.callback();
      await letPromisesSettle();
    }
    this.epochMs = Math.max(this.epochMs, target);
  }
}
