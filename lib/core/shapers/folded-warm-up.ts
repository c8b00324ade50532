import type { Answer, Call, Outcome } from '../call.js';
import { Row } from '../keys/key-table.js';
import type { Shaper } from './shaper.js';
import type { Warmth, WarmUp } from './warm-up.js';

export class Fold extends Row {
  /** Nothing but one call, which did not wait long, has shaped the warmth. */
  simple = true;
  /** Of the last call. The rule's count may have changed since, so the shaper that charged it is kept too. */
  chargedBy: WarmUp<Row, unknown> | undefined = undefined;
  chargedAtMs = -Infinity;
  cost = 0;

  constructor(public warmth: Warmth<Row> | undefined) {
    super();
  }
}

/**
 * A warm-up for each of many keys. Most keys in a flood call once, so such a key keeps only that call's time and
 * cost, in about half the memory. Its warmth is worked out again from those if it is needed.
 */
export class FoldedWarmUp implements Shaper<Fold> {
  readonly limit: number;
  readonly windowMs: number;

  constructor(readonly whole: WarmUp<Row, unknown>) {
    this.limit = whole.limit;
    this.windowMs = whole.windowMs;
  }

  create(): Fold {
    return new Fold(this.whole.create());
  }

  check(fold: Fold, call: Call): Answer {
    if (fold.chargedBy !== undefined) fold.simple = false;
    return this.whole.check(this.unfold(fold), call);
  }

  commit(fold: Fold, call: Call): unknown {
    const warmth = this.unfold(fold);
    fold.simple &&= fold.chargedBy === undefined && call.countedAt === call.now;
    fold.chargedBy = this.whole;
    fold.chargedAtMs = call.now;
    fold.cost = call.cost;
    return this.whole.commit(warmth, call);
  }

  start(fold: Fold, call: Call, now: number): void {
    fold.simple &&= this.whole.tickOf(now) === this.whole.tickOf(call.now);
    this.whole.start(fold.warmth!, call, now);
  }

  exit(fold: Fold, call: Call, outcome: Outcome, receipt: unknown): void {
    this.whole.exit(fold.warmth!, call, outcome, receipt);
    if (fold.simple) fold.warmth = undefined;
  }

  refund(fold: Fold, call: Call, now: number, receipt: unknown): void {
    this.whole.refund(fold.warmth!, call, now, receipt);
  }

  remaining(fold: Fold, now: number): number {
    return this.whole.remaining(this.peek(fold), now);
  }

  resetMs(fold: Fold, now: number): number {
    return this.whole.resetMs(this.peek(fold), now);
  }

  isIdle(fold: Fold, now: number): boolean {
    return this.whole.isIdle(this.peek(fold), now);
  }

  private unfold(fold: Fold): Warmth<Row> {
    return (fold.warmth ??= this.replay(fold));
  }

  private peek(fold: Fold): Warmth<Row> {
    return fold.warmth ?? this.replay(fold);
  }

  private replay({ chargedBy, chargedAtMs: now, cost }: Fold): Warmth<Row> {
    const whole = chargedBy!;
    const warmth = whole.create();
    // Shapers read no more than this of a call that they have admitted.
    const call = { now, countedAt: now, cost } as Call;
    const receipt = whole.commit(warmth, call);
    whole.start(warmth, call, now);
    whole.exit(warmth, call, 'success', receipt);
    return warmth;
  }
}
