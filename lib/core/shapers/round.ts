/** A round of this many calls has an equal say with all earlier ones in the usual spread. */
const TELLING_CALLS = 500;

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
    /** Calls to pass over first: those admitted under the previous limit, and those that met the change. */
    private leftOver: number,
    /** A short round may hold none of the rare slow calls, and would seem more precise than it is. */
    private readonly usualSpread: number,
  ) {}

  next(leftOver: number): Round {
    const weight = Math.min(this.calls / TELLING_CALLS, 1) / 2;
    return new Round(leftOver, this.usualSpread + (this.spread - this.usualSpread) * weight);
  }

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

  /** The squared coefficient of variation of the response times. */
  private get spread(): number {
    return this.totalMs === 0 ? 0 : Math.max((this.calls * this.totalSquares) / this.totalMs ** 2 - 1, 0);
  }

  /** The standard error of `slowness`. */
  get error(): number {
    const spread = Math.max(this.spread, this.usualSpread);
    const failuresPerSuccess = this.calls / Math.max(this.successes, 1) - 1;
    return Math.sqrt((spread + failuresPerSuccess) / this.calls);
  }
}
