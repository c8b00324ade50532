import { PASS, REFUSE, type Answer } from '../call.js';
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
    if (this.rehearsed.check(call) === REFUSE) {
      // Charged only for what it would have admitted, the rule goes on to report what it really would refuse.
      if (call.holds.length > held) call.holds = call.holds.slice(0, held);
      call.sparedBy(this, call.retryAfterMs);
    }
    call.borrowedAt = borrowedAt;
    return PASS;
  }

  isIdle(now: number): boolean {
    return this.rehearsed.isIdle?.(now) ?? true;
  }
}
