import type { Call, Hold } from '../call.js';
import type { Engine } from '../engine.js';
import { Peak } from '../signals/peak.js';

const PERIOD_MS = 1000;
const MEMORY_MS = 60_000;

/**
 * The load average is the whole host's, so a high one refuses only the calls in flight beyond what this process
 * has shown that it can carry (Little's law, as in TCP BBR):
 *
 *     carried = best throughput × best mean response time, each over the seconds of the last minute
 *     room    = carried + 3 √carried, since calls arrive unevenly
 */
export class LoadShedder implements Hold {
  private readonly throughput = new Peak();
  /** The inverse of the mean response time. */
  private readonly speed = new Peak();
  private load = 0;
  private room = 1;
  private periodBeganAt = -Infinity;
  private calls = 0;
  private totalMs = 0;

  constructor(private readonly engine: Engine) {}

  admits({ now, options }: Call, limit: number): boolean {
    if (now - this.periodBeganAt >= PERIOD_MS) this.endPeriod(now);
    return this.load <= limit || this.engine.inbound.inFlight <= this.room * (options.prioritized ? 2 : 1);
  }

  exit({ responseMs }: Call): void {
    this.calls++;
    this.totalMs += responseMs;
  }

  private endPeriod(now: number): void {
    const { throughput, speed, calls } = this;
    if (calls > 0) {
      throughput.add(calls / (now - this.periodBeganAt), now);
      speed.add(calls / this.totalMs, now);
    }
    const carried = throughput.after(now - MEMORY_MS) / (speed.after(now - MEMORY_MS) || Infinity);
    this.room = Math.max(1, carried + 3 * Math.sqrt(carried));
    this.load = this.engine.source.load();
    this.periodBeganAt = now;
    this.calls = this.totalMs = 0;
  }
}
