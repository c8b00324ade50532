import type { Call } from '../call.js';
import type { Engine } from '../engine.js';
import type { Observer } from '../observers.js';
import type { Refusal } from '../refusal.js';
import { CpuMeter } from './cpu-meter.js';
import { ResponseTimes } from './response-times.js';

/** What system rules judge by. */
export interface Signals {
  /** From 0 to 1, of what this process can use, since the previous reading. The first reading is 0. */
  readonly cpuUsage: number;
  /** The host's one-minute load average. */
  readonly load: number;
  /** The longest that a request can have waited for the event loop in the last second. */
  readonly queueDelayMs: number;
  /** Inbound calls admitted in the last second. */
  readonly qps: number;
  /** Inbound calls that are running or waiting to. */
  readonly inFlight: number;
  /** The mean response time of the inbound calls that ended in the last second. */
  readonly avgRtMs: number;
}

const SHORTEST_CPU_PERIOD_MS = 500;
/** Longer than the usual gap between scrapes. */
const WATCH_MS = 150_000;

/** Times inbound calls from the first reading on, and stops when no one reads any more. */
export class SignalReader implements Observer {
  private readonly cpu: CpuMeter;
  private readonly responseTimes: ResponseTimes;
  private stopObserving: (() => void) | undefined;
  private readAt = 0;

  constructor(
    private readonly engine: Engine,
    private readonly observe: (observer: Observer) => () => void,
  ) {
    this.cpu = new CpuMeter(engine.source);
    this.responseTimes = new ResponseTimes(engine);
  }

  read(): Signals {
    const { clock, source, loop, inbound, second } = this.engine;
    const now = (this.readAt = clock.now());
    this.stopObserving ??= this.observe(this);
    this.cpu.refresh(now, SHORTEST_CPU_PERIOD_MS);
    return {
      cpuUsage: this.cpu.share,
      load: source.load(),
      queueDelayMs: loop.recentDelayMs(now),
      qps: inbound.sum(now, second),
      inFlight: inbound.inFlight,
      avgRtMs: this.responseTimes.meanMs(now),
    };
  }

  decided(call: Call, refusal: Refusal | undefined): void {
    if (call.now - this.readAt > WATCH_MS) {
      this.stopObserving?.();
      this.stopObserving = undefined;
    } else if (call.inbound && refusal === undefined) {
      const { loop, clock } = this.engine;
      // Not `call.now`, which for a call that has waited lies in an earlier turn.
      if (loop.batchBeganAt === undefined) loop.arrive(clock.now());
      call.hold(this.responseTimes);
    }
  }
}
