import { OFF_ROSTER, Roster, type Placed } from '../core/roster.js';
import type { Clock } from '../core/time/clock.js';

const STEPS_IN_TIMEOUT = 10;
/** However long a step really took, it counts as no more than this many. */
const MOST_STEPS_COUNTED = 2;

export interface Watch extends Placed {
  readonly endsAt: number;
  readonly giveUp: () => void;
}

/**
 * Time-outs that count only the time in which this process could have heard an answer. After a stall of the event
 * loop, timers fire before sockets are read, so a plain one would blame Redis for a reply that is already here.
 */
export class Patience {
  private readonly watches = new Roster<Watch>();
  private readonly stepMs: number;
  private awakeMs = 0;
  /** Absent while the timer rests. */
  private steppedAt: number | undefined;

  constructor(
    private readonly clock: Clock,
    timeoutMs: number,
  ) {
    // Node has no shorter timer, so a shorter step would always look like a stall.
    this.stepMs = Math.max(Math.min(timeoutMs, 100) / STEPS_IN_TIMEOUT, 1);
  }

  watch(forMs: number, giveUp: () => void): Watch {
    if (this.steppedAt === undefined) this.takeStep();
    const watch = { endsAt: this.awake() + forMs, giveUp, place: OFF_ROSTER };
    this.watches.add(watch);
    return watch;
  }

  leftMs(watch: Watch): number {
    return watch.endsAt - this.awake();
  }

  isRunning(watch: Watch): boolean {
    return watch.place !== OFF_ROSTER;
  }

  /** Returns false if it had ended already. */
  end(watch: Watch): boolean {
    return this.watches.delete(watch);
  }

  private awake(): number {
    const sinceStep = this.steppedAt === undefined ? 0 : this.clock.now() - this.steppedAt;
    return this.awakeMs + Math.min(sinceStep, MOST_STEPS_COUNTED * this.stepMs);
  }

  private takeStep(): void {
    this.awakeMs = this.awake();
    this.steppedAt = this.clock.now();
    this.clock.schedule(this.steppedAt + this.stepMs, () => {
      if (this.watches.size === 0) return void (this.steppedAt = undefined);
      this.takeStep();
      for (const watch of this.watches.list())
        if (watch.endsAt <= this.awakeMs && this.end(watch)) watch.giveUp();
    });
  }
}
