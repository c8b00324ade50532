import { AsyncResource } from 'node:async_hooks';
import { performance } from 'node:perf_hooks';
import { hrtime } from 'node:process';
import type { Clock, ScheduleOptions, Wait } from './clock.js';
import { WaitQueue } from './wait-queue.js';

const LONGEST_TIMEOUT_MS = 2 ** 31 - 1;

/** Monotonic time anchored to the epoch at start, with one timer for all waits. */
export class SystemClock implements Clock {
  private readonly epochMs = performance.timeOrigin + performance.now() - monotonicMs();
  private readonly waits = new WaitQueue(() => this.arm());
  // A timer keeps, and runs in, the async context that made it. That must not be some request's.
  private readonly ownContext = new AsyncResource('SentinelClock');
  private timer: NodeJS.Timeout | undefined;
  private armedForMs = Infinity;

  now(): number {
    return this.epochMs + monotonicMs();
  }

  schedule(atMs: number, callback: () => void, options?: ScheduleOptions): Wait {
    const wait = this.waits.add(atMs, callback, options?.background);
    this.arm();
    return wait;
  }

  private arm(): void {
    const { nextAtMs, foreground } = this.waits;
    if (nextAtMs === Infinity) return this.disarm();
    if (nextAtMs < this.armedForMs) {
      this.disarm();
      const delayMs = Math.min(Math.max(Math.ceil(nextAtMs - this.now()), 0), LONGEST_TIMEOUT_MS);
      this.timer = this.ownContext.runInAsyncScope(() => setTimeout(() => this.release(), delayMs));
      this.armedForMs = nextAtMs;
    }
    if (foreground > 0) this.timer?.ref();
    else this.timer?.unref();
  }

  private disarm(): void {
    clearTimeout(this.timer);
    this.timer = undefined;
    this.armedForMs = Infinity;
  }

  /** Node's timers can fire a little early, so the time is read again and whatever is not due waits on. */
  private release(): void {
    this.disarm();
    const now = this.now();
    try {
      for (let wait = this.waits.takeDue(now); wait; wait = this.waits.takeDue(now)) wait.callback();
    } finally {
      this.arm();
    }
  }
}

/** The same time as `performance.now()`, for a tenth less: reading it is a third of a decision's cost. */
function monotonicMs(): number {
  const time = hrtime();
  return time[0] * 1e3 + time[1] * 1e-6;
}
