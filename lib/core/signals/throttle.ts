import type { Call } from '../call.js';

/** However low the rate, prioritized calls may overdraw the bucket by this many. */
const LEAST_OVERDRAFT = 2;
/** A period ends only when a call comes, so its refusals may be long past. */
const STALE_MS = 1000;

/**
 * A token bucket whose rate is steered by a signal: after each period,
 *
 *     rate = calls served in the period / its length × factor
 *
 * So it sheds only the excess, evenly, where a plain threshold would swing between all and nothing. It is open
 * until a factor is below 1, and opens again after a period in which it refused nothing.
 */
export class Throttle {
  private perMs = Infinity;
  private capacity = 0;
  private tokens = 0;
  private filledAt = 0;
  private periodBeganAt = 0;
  private passed = 0;
  private refused = 0;
  private refusedAt = 0;

  constructor(
    /** In a dry run the calls that it refuses are served all the same. */
    private readonly dryRun: boolean,
  ) {}

  get open(): boolean {
    return this.perMs === Infinity;
  }

  /** The calls served in this period so far. */
  get served(): number {
    return this.dryRun ? this.passed + this.refused : this.passed;
  }

  /** Takes a token at once: a call that a later check refuses has still cost the process something. */
  admits({ now, options }: Call): boolean {
    if (!this.open) {
      this.fill(now);
      const overdraft = options.prioritized ? Math.max(this.capacity, LEAST_OVERDRAFT) : 0;
      if (this.tokens + overdraft <= 0 || this.perMs === 0) return this.refuse(now);
      this.tokens--;
    }
    this.passed++;
    return true;
  }

  /** Counts a refusal that was decided here or elsewhere. Either is a reason to be closed in the next period. */
  refuse(now: number): false {
    this.refused++;
    this.refusedAt = now;
    return false;
  }

  /** Ends a period. The bucket will hold what the new rate allows in `burstMs`. */
  steer(factor: number, burstMs: number, now: number): void {
    const wasOpen = this.open;
    if (!wasOpen) this.fill(now);
    const relieved = factor >= 1 && (this.refused === 0 || now - this.refusedAt > STALE_MS);
    this.perMs = relieved ? Infinity : (Math.max(this.served, 1) / (now - this.periodBeganAt)) * factor;
    this.capacity = this.perMs * burstMs;
    if (wasOpen) this.tokens = this.capacity;
    this.periodBeganAt = this.filledAt = now;
    this.passed = this.refused = 0;
  }

  private fill(now: number): void {
    this.tokens = Math.min(this.capacity, this.tokens + (now - this.filledAt) * this.perMs);
    this.filledAt = now;
  }
}
