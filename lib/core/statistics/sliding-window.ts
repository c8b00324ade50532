import { Row } from '../keys/key-table.js';
import type { Geometry } from './geometry.js';

/** Slack for sums of fractional costs. */
export const EPSILON = 1e-9;

/**
 * Sentinel's leap array, kept sparse: only the buckets that hold something, oldest first, with a running total.
 *
 * Up to `sampleCount` calls each get a bucket of their own. Past that, calls in the same slice of time share one
 * and leave with the last of them, so the window never admits too much and never holds more than about twice
 * `sampleCount` buckets. Buckets ahead of now hold what prioritized calls have borrowed.
 */
export class SlidingWindow extends Row {
  /** Of all buckets, borrowed ones too. */
  private total = 0;
  private oldestStamp = Infinity;
  /** Stamp and amount by turns, from `head` on. A window of one bucket, as most keys have, does without. */
  private buckets: number[] | undefined = undefined;
  private head = 0;

  /** What is in the window at `now`, plus what has been borrowed ahead. */
  sum(now: number, { spanMs }: Geometry): number {
    if (this.oldestStamp + spanMs <= now) this.expire(now, spanMs);
    return this.total;
  }

  /** The earliest time from which the window holds no more than `level`, counting borrowed buckets as they come in. */
  fallsTo(level: number, now: number, geometry: Geometry): number {
    const limit = level + EPSILON;
    let load = this.sum(now, geometry);
    if (load <= limit) return now;
    const { buckets } = this;
    const { spanMs } = geometry;
    if (buckets === undefined) return this.oldestStamp + spanMs;

    let borrowed = buckets.length;
    for (; borrowed > this.head && buckets[borrowed - 2]! > now; borrowed -= 2)
      load -= buckets[borrowed - 1]!;

    let at = now;
    for (let oldest = this.head; oldest < buckets.length; oldest += 2) {
      const leavesAt = buckets[oldest]! + spanMs;
      for (; borrowed < buckets.length && buckets[borrowed]! < leavesAt; borrowed += 2)
        load += buckets[borrowed + 1]!;
      if (load > limit) at = leavesAt;
      else if (borrowed === buckets.length) break;
      load -= buckets[oldest + 1]!;
    }
    return at;
  }

  /** Counts `amount` at `atMs`, which is `now` or, for a call that borrows, a little later. */
  add(amount: number, atMs: number, now: number, geometry: Geometry): void {
    if (amount === 0) return;
    const stamp = geometry.stamp(atMs);
    const held = this.sum(now, geometry);
    this.total = held + amount;
    if (this.buckets === undefined) {
      if (held === 0) this.oldestStamp = stamp;
      if (stamp === this.oldestStamp) return;
      this.buckets = [this.oldestStamp, held];
    }

    const { buckets } = this;
    const end = this.endOfBucketsUpTo(stamp, buckets);
    if (end > this.head && this.joins(buckets[end - 2]!, stamp, now, geometry)) {
      buckets[end - 2] = stamp;
      buckets[end - 1]! += amount;
    } else if (end === buckets.length) {
      buckets.push(stamp, amount);
    } else {
      buckets.splice(end, 0, stamp, amount);
    }
    this.oldestStamp = buckets[this.head]!;
  }

  /** Takes back what was added at `atMs`, unless it has left the window already. */
  remove(amount: number, atMs: number, now: number, geometry: Geometry): void {
    const stamp = geometry.stamp(atMs);
    if (amount === 0 || stamp + geometry.spanMs <= now) return;
    this.total -= amount;
    if (this.total <= EPSILON) return this.clear();
    const { buckets } = this;
    if (buckets === undefined) return;

    // Its bucket has the same stamp, or is the next one if later calls joined it.
    let bucket = this.endOfBucketsUpTo(stamp, buckets);
    if (bucket === buckets.length || (bucket > this.head && buckets[bucket - 2] === stamp)) bucket -= 2;
    buckets[bucket + 1]! -= amount;
    if (buckets[bucket + 1]! <= EPSILON) buckets.splice(bucket, 2);
    if (this.head === buckets.length) this.clear();
    else this.oldestStamp = buckets[this.head]!;
  }

  private endOfBucketsUpTo(stamp: number, buckets: number[]): number {
    let end = buckets.length;
    while (end > this.head && buckets[end - 2]! > stamp) end -= 2;
    return end;
  }

  private joins(previous: number, stamp: number, now: number, geometry: Geometry): boolean {
    if (previous === stamp) return true;
    const crowded = this.buckets!.length - this.head >= 2 * geometry.sampleCount;
    return crowded && stamp === now && geometry.bucketOf(previous) === geometry.bucketOf(stamp);
  }

  private expire(now: number, spanMs: number): void {
    const { buckets } = this;
    if (buckets === undefined || buckets[buckets.length - 2]! + spanMs <= now) return this.clear();
    let { head } = this;
    for (; buckets[head]! + spanMs <= now; head += 2) this.total -= buckets[head + 1]!;
    this.oldestStamp = buckets[head]!;
    if (2 * head > buckets.length) {
      buckets.splice(0, head);
      head = 0;
    }
    this.head = head;
  }

  private clear(): void {
    this.total = 0;
    this.oldestStamp = Infinity;
    this.buckets = undefined;
    this.head = 0;
  }
}
