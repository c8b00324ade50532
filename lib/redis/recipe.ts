import type { Concurrency } from '../core/shapers/concurrency.js';
import { BORROW_HORIZON_MS, FailFast } from '../core/shapers/fail-fast.js';
import { Pacer } from '../core/shapers/pacer.js';
import type { Shaper } from '../core/shapers/shaper.js';
import { TokenBucket } from '../core/shapers/token-bucket.js';
import { WarmUp } from '../core/shapers/warm-up.js';

/** A lease that its instance has not renewed for this long is free again. */
export const LEASE_MS = 4000;
const LONGEST_TTL_MS = 100 * 365 * 24 * 3600 * 1000;

interface Numbers {
  readonly shape: 'window' | 'bucket' | 'pacer' | 'leases';
  /** After this long without a change, a counter is as good as new. */
  readonly ttl: number;
  readonly [name: string]: number | boolean | string;
}

/** A shaper's numbers, as the Lua script reads them. */
export class Recipe {
  readonly json: string;
  /** Its counters have a second key. */
  readonly paged: boolean;

  constructor(readonly shaper: Shaper) {
    const { ttl, ...numbers } = numbersOf(shaper);
    this.paged = numbers.shape === 'window';
    this.json = JSON.stringify(
      {
        ...numbers,
        limit: shaper.limit,
        windowMs: shaper.windowMs,
        ttl: String(Math.min(Math.ceil(ttl) + 1, LONGEST_TTL_MS)),
      },
      finite,
    );
  }
}

function numbersOf(shaper: Shaper): Numbers {
  if (shaper instanceof FailFast) {
    const { lends, windowMs, geometry } = shaper;
    const { sampleCount, bucketMs, exact } = geometry;
    const ttl = windowMs + (lends ? BORROW_HORIZON_MS : 0);
    return { shape: 'window', ttl, lends, sampleCount, bucketMs, exact };
  }
  if (shaper instanceof TokenBucket) {
    const { capacity, limit, windowMs } = shaper;
    return { shape: 'bucket', ttl: (windowMs * capacity) / (limit || 1), capacity };
  }
  if (shaper instanceof Pacer) {
    const { maxWaitMs, windowMs } = shaper;
    return { shape: 'pacer', ttl: windowMs + 2 * maxWaitMs, maxWaitMs };
  }
  if (shaper instanceof WarmUp) {
    const { warn, max, coldPasses, coldFactor, allowsForBatches, limit, windowMs } = shaper;
    const inner = numbersOf(shaper.inner);
    const ttl = inner.ttl + (Math.ceil(max / (limit || 1)) + 2) * windowMs;
    return { ...inner, ttl, warn, max, coldPasses, coldFactor, allowsForBatches };
  }
  return { shape: 'leases', ttl: LEASE_MS, weighs: (shaper as Concurrency).weighs };
}

/** JSON has no infinity, which a product of huge settings can reach. */
function finite(_name: string, value: unknown): unknown {
  return value === Infinity ? Number.MAX_VALUE : value;
}
