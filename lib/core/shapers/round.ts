/** The calls that ended while one concurrency limit was in force. */
export class Round {
  calls = 0;
  /** The most room that was in use. */
  peak = 0;
  /** The limit was reached. */
  full = false;
  private successes = 0;
  private totalMs = 0;
  private totalSquares = 0;

  constructor(
    /** Calls admitted under the previous limit, which say nothing of this one. */
    private leftOver: number,
  ) {}

  add(responseMs: number, succeeded: boolean): void {
    if (this.leftOver-- > 0) return;
    this.calls++;
    if (succeeded) this.successes++;
    this.totalMs += responseMs;
    this.totalSquares += responseMs ** 2;
  }

  get successShare(): number {
    return this.successes / this.calls;
  }

  /** The logarithm of the response time spent for each success, so that failures and time-outs count as slowness. */
  get slowness(): number {
    return Math.log(Math.max(this.totalMs, Number.EPSILON * this.calls) / Math.max(this.successes, 1));
  }

  /** The standard error of `slowness`. */
  get error(): number {
    const spread = this.totalMs === 0 ? 0 : (this.calls * this.totalSquares) / this.totalMs ** 2 - 1;
    const failuresPerSuccess = this.calls / Math.max(this.successes, 1) - 1;
    return Math.sqrt(Math.max(spread + failuresPerSuccess, 0) / this.calls);
  }
}
