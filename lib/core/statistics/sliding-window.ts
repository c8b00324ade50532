import { Row } from '../keys/key-table.js';
import type { Geometry } from './geometry.js';

/** Slack for sums of fractional costs. */
export const EPSILON = 1e-9;
/** A total that falls to this share of what it was is counted afresh. */
const DWARFED = 1e-3;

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
  /** Stamp and amount by turns, from `head` up to `end`. A window of one bucket, as most keys have, does without. */
  private buckets: number[] | undefined = undefined;
  private head = 0;
  private end = 0;

  /** What is in the window at `now`, plus what has been borrowed ahead. */
  sum(now: number, { spanMs }: Geometry): number {
    if (this.oldestStamp + spanMs <= now) this.expire(now, spanMs);
    return this.total;
  }

  /** The earliest time from which the window holds no more than `level`, counting borrowed buckets as they come in. */
  fallsTo(level: number, now: number, geometry: Geometry): number {
    if (this.sum(now, geometry) <= level + EPSILON) return now;
    const { buckets } = this;
    // At a limit it is mostly the oldest bucket that makes the room.
    if (
      buckets === undefined ||
      (this.total - buckets[this.head + 1]! <= level && buckets[this.end - 2]! <= now)
    )
      return this.oldestStamp + geometry.spanMs;
    return this.drainsTo(level + EPSILON, buckets, now, geometry);
  }

  /** Counts `amount` at `atMs`, which is `now` or, for a call that borrows, a little later. */
  add(amount: number, atMs: number, now: number, geometry: Geometry): void {
    if (amount === 0) return;
    const stamp = geometry.stamp(atMs);
    const held = this.sum(now, geometry);
    this.total = held + amount;
    const { buckets } = this;
    if (buckets === undefined) return this.addWithoutList(amount, stamp, held);

    const at = this.endOfBucketsUpTo(stamp, buckets);
    if (at > this.head && this.joins(buckets[at - 2]!, stamp, now, geometry)) {
      buckets[at - 2] = stamp;
      buckets[at - 1]! += amount;
    } else {
      this.insert(this.end - at, stamp, amount, buckets);
    }
    this.oldestStamp = buckets[this.head]!;
  }

  /** Takes back what was added at `atMs`, unless it has left the window already. */
  remove(amount: number, atMs: number, now: number, geometry: Geometry): void {
    const stamp = geometry.stamp(atMs);
    if (amount === 0 || stamp + geometry.spanMs <= now) return;
    this.total -= amount;
    const { buckets } = this;
    if (buckets === undefined) return this.total > EPSILON ? undefined : this.clear();

    // Its bucket has the same stamp, or is the next one if later calls joined it.
    let bucket = this.endOfBucketsUpTo(stamp, buckets);
    if (bucket === this.end || (bucket > this.head && buckets[bucket - 2] === stamp)) bucket -= 2;
    buckets[bucket + 1]! -= amount;
    if (this.total < amount * DWARFED) this.recount(buckets);
    if (buckets[bucket + 1]! > EPSILON) return;
    buckets.splice(bucket, 2);
    this.end -= 2;
    if (this.head === this.end) this.clear();
    else this.oldestStamp = buckets[this.head]!;
  }

  /** Plays the future: old buckets leave and borrowed ones come in. The answer is when it was last over `level`. */
  private drainsTo(level: number, buckets: number[], now: number, { spanMs, exact }: Geometry): number {
    const { head, end } = this;
    let load = this.total;
    let borrowed = end;
    for (; borrowed > head && buckets[borrowed - 2]! > now; borrowed -= 2) load -= buckets[borrowed - 1]!;
    // Java Sentinel lets a call that fits now ignore what is borrowed.
    if (!exact && load <= level) return now;

    let at = now;
    for (let oldest = head; oldest < end; oldest += 2) {
      const leavesAt = buckets[oldest]! + spanMs;
      for (; borrowed < end && buckets[borrowed]! < leavesAt; borrowed += 2) load += buckets[borrowed + 1]!;
      if (load > level) at = leavesAt;
      else if (borrowed === end) break;
      load -= buckets[oldest + 1]!;
    }
    return at;
  }

  private addWithoutList(amount: number, stamp: number, held: number): void {
    const only = this.oldestStamp;
    if (held === 0) this.oldestStamp = stamp;
    else if (stamp !== only) {
      this.buckets = stamp > only ? [only, held, stamp, amount] : [stamp, amount, only, held];
      this.oldestStamp = Math.min(stamp, only);
      this.end = 4;
    }
  }

  /** Puts a bucket before the last `later` numbers of the list, which are borrowed buckets. */
  private insert(later: number, stamp: number, amount: number, buckets: number[]): void {
    if (this.end === buckets.length) this.makeRoom(buckets);
    const at = this.end - later;
    for (let i = this.end - 1; i >= at; i--) buckets[i + 2] = buckets[i]!;
    buckets[at] = stamp;
    buckets[at + 1] = amount;
    this.end += 2;
  }

  /** Whether a call at `stamp` goes into the bucket before it. */
  private joins(previous: number, stamp: number, now: number, geometry: Geometry): boolean {
    if (previous === stamp) return true;
    const crowded = this.end - this.head >= 2 * geometry.sampleCount;
    return crowded && stamp === now && geometry.bucketOf(previous) === geometry.bucketOf(stamp);
  }

  /** Reuses the room of buckets that have left, so that a steady load allocates nothing. */
  private makeRoom(buckets: number[]): void {
    const { head, end } = this;
    if (2 * head < end) return void buckets.push(0, 0);
    for (let i = head; i < end; i++) buckets[i - head] = buckets[i]!;
    this.end -= head;
    this.head = 0;
  }

  private endOfBucketsUpTo(stamp: number, buckets: number[]): number {
    let { end } = this;
    while (end > this.head && buckets[end - 2]! > stamp) end -= 2;
    return end;
  }

  private expire(now: number, spanMs: number): void {
    const { buckets, end } = this;
    if (buckets === undefined) return this.clear();
    const before = this.total;
    let { head } = this;
    for (; head < end && buckets[head]! + spanMs <= now; head += 2) this.total -= buckets[head + 1]!;
    if (head === end) return this.clear();
    this.oldestStamp = buckets[head]!;
    this.head = head;
    if (this.total < before * DWARFED) this.recount(buckets);
  }

  /** A huge cost swallows the small ones that are added to it, so the total is wrong once it has gone. */
  private recount(buckets: number[]): void {
    this.total = 0;
    for (let amount = this.head + 1; amount < this.end; amount += 2) this.total += buckets[amount]!;
  }

  private clear(): void {
    this.total = 0;
    this.oldestStamp = Infinity;
    this.buckets = undefined;
    this.head = this.end = 0;
  }
}
