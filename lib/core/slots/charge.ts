import type { Call, Hold, Outcome } from '../call.js';
import type { Row } from '../keys/key-table.js';
import type { Shaper } from '../shapers/shaper.js';
import type { Clock } from '../time/clock.js';

/** One call's hold on one shaper's state. */
export class Charge implements Hold {
  private receipt: unknown = undefined;

  constructor(
    private readonly clock: Clock,
    private readonly shaper: Shaper,
    protected state: Row,
    private readonly refundsSuccess: boolean,
  ) {}

  commit(call: Call): void {
    this.receipt = this.shaper.commit(this.state, call);
  }

  start(call: Call, now: number): void {
    this.shaper.start?.(this.state, call, now);
  }

  exit(call: Call, outcome: Outcome): void {
    if (this.refundsSuccess && outcome === 'success') this.abandon(call);
    else this.shaper.exit?.(this.state, call, outcome, this.receipt);
  }

  abandon(call: Call): void {
    this.shaper.refund(this.state, call, this.clock.now(), this.receipt);
  }
}
