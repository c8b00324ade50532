import type { Concurrency } from '../core/shapers/concurrency.js';
import { BORROW_HORIZON_MS, FailFast } from '../core/shapers/fail-fast.js';
import { FoldedWarmUp } from '../core/shapers/folded-warm-up.js';
import { Pacer, REMEMBERED_WINDOWS } from '../core/shapers/pacer.js';
import type { Shaper } from '../core/shapers/shaper.js';
import { TokenBucket } from '../core/shapers/token-bucket.js';
import { WarmUp } from '../core/shapers/warm-up.js';
import { DOUBLE, RECIPE_FIELDS, Shape } from './lua/wire.js';

/** A lease that its instance has not renewed for this long is free again. */
export const LEASE_MS = 4000;
const LONGEST_TTL_MS = 100 * 365 * 24 * 3600 * 1000;

/** `ttl` is how long a counter must go unchanged to be as good as new. */
type Fields = Partial<Record<(typeof RECIPE_FIELDS)[number], number>> & { readonly ttl: number };

/** A shaper's numbers, as the script reads them. */
export class Recipe {
  readonly bytes = Buffer.alloc(RECIPE_FIELDS.length * DOUBLE);
  /** Equal recipes have the same text. */
  readonly text: string;
  readonly failsFast: boolean;
  readonly warmsUp: boolean;

  constructor(
    readonly shaper: Shaper,
    sampleCount: number,
  ) {
    const { limit, windowMs } = shaper;
    const own = fieldsOf(shaper);
    const ttl = Math.min(Math.ceil(own.ttl) + 1, LONGEST_TTL_MS);
    const fields: Fields = { ...own, limit, windowMs, sampleCount, ttl };
    RECIPE_FIELDS.forEach((name, i) => this.bytes.writeDoubleLE(fields[name] ?? 0, i * DOUBLE));
    this.text = this.bytes.toString('latin1');
    this.failsFast = shaper instanceof FailFast;
    this.warmsUp = own.coldFactor !== undefined;
  }
}

function fieldsOf(shaper: Shaper): Fields {
  if (shaper instanceof FailFast) return { shape: Shape.window, ttl: shaper.windowMs + BORROW_HORIZON_MS };
  if (shaper instanceof TokenBucket) {
    const { capacity, limit, windowMs } = shaper;
    return { shape: Shape.bucket, ttl: (windowMs * capacity) / (limit || 1), capacity };
  }
  if (shaper instanceof Pacer) {
    const { maxWaitMs, windowMs } = shaper;
    return { shape: Shape.pacer, ttl: REMEMBERED_WINDOWS * windowMs + maxWaitMs, maxWaitMs };
  }
  if (shaper instanceof FoldedWarmUp) return fieldsOf(shaper.whole);
  if (shaper instanceof WarmUp) {
    const { warn, max, coldPasses, coldFactor, limit, windowMs } = shaper;
    const inner = fieldsOf(shaper.inner);
    const ttl = inner.ttl + (Math.ceil(max / (limit || 1)) + 2) * windowMs;
    return { ...inner, ttl, warn, max, coldPasses, coldFactor };
  }
  return { shape: Shape.leases, ttl: LEASE_MS, weighs: Number((shaper as Concurrency).weighs) };
}
