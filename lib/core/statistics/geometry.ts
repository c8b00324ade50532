/** At this many buckets or more, a window is exact. */
export const EXACT_SAMPLE_COUNT = 1000;

/** The shape of a sliding window. It is kept apart from the counts, which many keys hold and a rule change keeps. */
export class Geometry {
  readonly bucketMs: number;
  /** Otherwise a call counts from the start of its bucket, as in Java Sentinel, and so leaves the window early. */
  readonly exact: boolean;

  constructor(
    readonly spanMs: number,
    readonly sampleCount: number,
  ) {
    this.bucketMs = spanMs / sampleCount;
    this.exact = sampleCount >= EXACT_SAMPLE_COUNT;
  }

  /** The time under which a call at `atMs` is counted. It leaves the window `spanMs` after that. */
  stamp(atMs: number): number {
    return this.exact ? atMs : this.bucketOf(atMs) * this.bucketMs;
  }

  bucketOf(atMs: number): number {
    return Math.floor(atMs / this.bucketMs);
  }
}
