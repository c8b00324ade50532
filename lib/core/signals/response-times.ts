import type { Call, Hold } from '../call.js';
import type { Engine } from '../engine.js';
import { SlidingWindow } from '../statistics/sliding-window.js';

/** The response times, over the last second, of the calls that hold it. */
export class ResponseTimes implements Hold {
  private readonly calls = new SlidingWindow();
  private readonly totalMs = new SlidingWindow();

  constructor(private readonly engine: Engine) {}

  exit({ responseMs }: Call): void {
    const { clock, second } = this.engine;
    const now = clock.now();
    this.calls.add(1, now, now, second);
    this.totalMs.add(responseMs, now, now, second);
  }

  meanMs(now: number): number {
    const { second } = this.engine;
    const calls = this.calls.sum(now, second);
    return calls === 0 ? 0 : this.totalMs.sum(now, second) / calls;
  }
}
