import { PASS, type Answer, type Call, type Hold, type Outcome } from '../call.js';
import { Row } from '../keys/key-table.js';
import { GradientSearch } from './gradient-search.js';
import type { Shaper } from './shaper.js';

/** What was learned is forgotten after this long without a call. */
const MEMORY_MS = 60_000;

class Slots extends Row {
  inFlight = 0;
  usedAt = -Infinity;
  search = new GradientSearch();
}

/** A concurrency limit that a `GradientSearch` moves between 1 and the rule's count. */
export class Adaptive implements Shaper<Slots, Trial> {
  readonly windowMs = undefined;

  constructor(
    readonly limit: number,
    /** False for keys, where a call of any cost needs room for one. */
    private readonly weighs: boolean,
  ) {}

  create(): Slots {
    return new Slots();
  }

  limitOf(slots: Slots, now: number): number {
    return this.isIdle(slots, now) ? this.limit : Math.min(this.limit, slots.search.limit);
  }

  check(slots: Slots, call: Call): Answer {
    // A batch above the limit in force passes alone, or it never would.
    const limit = slots.inFlight === 0 ? this.limit : this.limitOf(slots, call.now);
    return slots.inFlight + this.roomFor(call) <= limit ? PASS : call.refuse();
  }

  commit(slots: Slots, call: Call): Trial {
    if (this.isIdle(slots, call.now)) slots.search = new GradientSearch();
    slots.usedAt = call.now;
    slots.inFlight++;
    slots.search.admitted(slots.inFlight + this.roomFor(call) - 1, Math.floor(this.limit));
    const trial = new Trial();
    call.hold(trial);
    return trial;
  }

  exit(slots: Slots, call: Call, outcome: Outcome, { verdict = outcome }: Trial): void {
    slots.inFlight--;
    slots.usedAt = Math.max(slots.usedAt, call.now + call.responseMs);
    if (verdict === 'ignored') return;
    slots.search.ended(call.responseMs, verdict === 'success', slots.inFlight, Math.floor(this.limit));
  }

  refund(slots: Slots): void {
    slots.inFlight--;
  }

  remaining(slots: Slots, now: number): number {
    return Math.max(0, Math.floor(this.limitOf(slots, now) - slots.inFlight));
  }

  resetMs(): number {
    return 0;
  }

  isIdle({ inFlight, usedAt }: Slots, now: number): boolean {
    return inFlight === 0 && now - usedAt >= MEMORY_MS;
  }

  private roomFor({ cost }: Call): number {
    return this.weighs ? Math.max(cost, 1) : 1;
  }
}

/** A stream is judged by its first value, not by its client leaving later. */
class Trial implements Hold {
  verdict: Outcome | undefined = undefined;

  respond(_call: Call, verdict: Outcome): void {
    this.verdict ??= verdict;
  }
}
