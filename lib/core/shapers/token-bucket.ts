import { PASS, type Answer, type Call } from '../call.js';
import { Row } from '../keys/key-table.js';
import { EPSILON } from '../statistics/sliding-window.js';
import type { Shaper } from './shaper.js';

/** Counts the tokens that are missing, so a new bucket is full and a new threshold keeps what was spent. */
export class Bucket extends Row {
  spent = 0;
  atMs = 0;
}

/** Holds `limit + burst` tokens and gains `limit` in each window, evenly. A call takes `cost` of them. */
export class TokenBucket implements Shaper<Bucket, number> {
  readonly capacity: number;

  constructor(
    readonly limit: number,
    readonly windowMs: number,
    burst: number,
  ) {
    this.capacity = limit === 0 ? 0 : limit + burst;
  }

  create(): Bucket {
    return new Bucket();
  }

  check(bucket: Bucket, call: Call): Answer {
    if (call.cost > this.capacity || this.capacity === 0) return call.refuse();
    const lacking = this.spentAt(bucket, call.now) + call.cost - this.capacity;
    return lacking <= EPSILON ? PASS : call.refuse(this.refillMs(lacking));
  }

  /** The receipt is how many tokens are missing after this call. */
  commit(bucket: Bucket, call: Call): number {
    this.spend(bucket, call.cost, call.now);
    return bucket.spent;
  }

  /** Tokens that have refilled meanwhile are not given back again. */
  refund(bucket: Bucket, call: Call, now: number, spent: number): void {
    this.spend(bucket, -Math.min(call.cost, this.spentAt({ spent, atMs: call.now }, now)), now);
  }

  remaining(bucket: Bucket, now: number): number {
    return Math.max(0, Math.floor(this.capacity - this.spentAt(bucket, now) + EPSILON));
  }

  resetMs(bucket: Bucket, now: number): number {
    const spent = this.spentAt(bucket, now);
    const lacking = this.remaining(bucket, now) + 1 - (this.capacity - spent);
    return this.limit === 0 ? 0 : this.refillMs(Math.min(lacking, spent));
  }

  isIdle(bucket: Bucket, now: number): boolean {
    return this.spentAt(bucket, now) === 0;
  }

  private spend(bucket: Bucket, tokens: number, now: number): void {
    bucket.spent = Math.max(0, this.spentAt(bucket, now) + tokens);
    bucket.atMs = now;
  }

  /** Never more than a whole bucket, though a lower threshold or a related resource may have taken more. */
  private spentAt({ spent, atMs }: Pick<Bucket, 'spent' | 'atMs'>, now: number): number {
    return spent === 0
      ? 0
      : Math.max(0, Math.min(spent, this.capacity) - ((now - atMs) * this.limit) / this.windowMs);
  }

  /** Rounded up to the microsecond, after taking off what may be only rounding error. */
  private refillMs(tokens: number): number {
    return Math.max(0, Math.ceil(((tokens - EPSILON / 2) * this.windowMs * 1000) / this.limit) / 1000);
  }
}
