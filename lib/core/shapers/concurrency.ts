import { PASS, type Answer, type Call } from '../call.js';
import { Meter } from '../statistics/meter.js';
import type { Shaper } from './shaper.js';

/** Admits a call if `in flight + cost <= limit`. Whatever its cost, it then holds one slot, as in Java Sentinel. */
export class Concurrency implements Shaper<Meter, void> {
  readonly windowMs = undefined;

  constructor(
    readonly limit: number,
    /** False for keys, where a call of any cost needs room for one. */
    readonly weighs: boolean,
  ) {}

  create(): Meter {
    return new Meter();
  }

  check(meter: Meter, call: Call): Answer {
    const needed = this.weighs ? Math.max(call.cost, 1) : 1;
    return meter.inFlight + needed <= this.limit ? PASS : call.refuse();
  }

  commit(meter: Meter): void {
    meter.inFlight++;
  }

  exit(meter: Meter): void {
    meter.inFlight--;
  }

  refund(meter: Meter): void {
    meter.inFlight--;
  }

  remaining(meter: Meter): number {
    return Math.max(0, Math.floor(this.limit - meter.inFlight));
  }

  resetMs(): number {
    return 0;
  }

  isIdle(meter: Meter): boolean {
    return meter.inFlight === 0;
  }
}
