import type { Call } from '../call.js';
import { CpuMeter } from '../signals/cpu-meter.js';
import type { SignalSource } from '../signals/source.js';
import { Throttle } from '../signals/throttle.js';

/** A spike shorter than this starts no shedding. */
const WATCHING_PERIOD_MS = 1000;
const SHEDDING_PERIOD_MS = 250;
const BURST_MS = 100;
/** A period ends only when a call comes. If it had this much time to spare, its work may be long past. */
const REST_MS = 2000;

/** Each period, scales the rate of admitted calls by `limit / CPU share`, which holds the share at the limit. */
export class CpuShedder {
  private readonly meter: CpuMeter;
  private readonly throttle: Throttle;

  constructor(source: SignalSource, dryRun: boolean) {
    this.meter = new CpuMeter(source);
    this.throttle = new Throttle(dryRun);
  }

  admits(call: Call, limit: number): boolean {
    const { meter, throttle } = this;
    if (meter.refresh(call.now, throttle.open ? WATCHING_PERIOD_MS : SHEDDING_PERIOD_MS)) {
      const rested = meter.share === 0 || meter.spareMs > REST_MS;
      throttle.steer(rested ? Infinity : limit / meter.share, BURST_MS, call.now);
    }
    return throttle.admits(call);
  }
}
