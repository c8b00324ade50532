import { PASS, REFUSE, SPARE, type Answer } from '../call.js';
import type { Check } from '../check.js';
import type { Entry } from '../entry.js';
import type { BlockKind } from '../refusal.js';
import type { Rule } from '../rules/schemas.js';

/** Reports what another check would refuse, and lets every call through without a wait. */
export class DryRun implements Check {
  readonly kind: BlockKind;
  readonly rule: Rule | undefined;

  constructor(private readonly rehearsed: Check) {
    this.kind = rehearsed.kind;
    this.rule = rehearsed.rule;
  }

  check(call: Entry): Answer {
    const { borrowedAt } = call;
    const held = call.holds.length;
    const answer = this.rehearsed.check(call);
    call.borrowedAt = borrowedAt;
    if (answer !== REFUSE) return PASS;

    // Charged only for what they would have admitted, rules go on to report what they really would refuse.
    const wholeEngine = !this.rule?.dryRun;
    if (call.holds.length > 0) call.holds = call.holds.slice(0, wholeEngine ? 0 : held);
    call.sparedBy(this, call.retryAfterMs);
    return wholeEngine ? SPARE : PASS;
  }

  isIdle(now: number): boolean {
    return this.rehearsed.isIdle?.(now) ?? true;
  }
}
