import { PASS, REFUSE, type Answer, type Call, type Hold, type Outcome } from '../call.js';
import type { Check } from '../check.js';
import type { Reporter } from '../events.js';
import type { BlockKind } from '../refusal.js';
import { quote } from '../rules/problems.js';

/** A check of your own, for the `slots` option. It sees the calls that the built-in slots have agreed to. */
export interface Slot {
  /** The kind of its refusals, which sets their status. Default `'flow'`. */
  readonly kind?: BlockKind;
  /** Return nothing to pass, a number of ms to wait, or `call.refuse()`. Change no state here: a later slot may refuse. */
  check(call: Call): Answer | undefined | void;
  /** Every slot has agreed to the call. */
  commit?(call: Call): void;
  /** Follows each `commit` exactly once. A call that never started is `'cancelled'`. */
  exit?(call: Call, outcome: Outcome): void;
}

export class CustomCheck implements Check, Hold {
  readonly kind: BlockKind;

  constructor(
    private readonly slot: Slot,
    private readonly reporter: Reporter,
  ) {
    this.kind = slot.kind ?? 'flow';
  }

  check(call: Call): Answer {
    const answer = this.slot.check(call) ?? PASS;
    if (answer === REFUSE) return answer;
    if (!(Number.isFinite(answer) && answer >= 0)) {
      throw new TypeError(
        `A slot's check must return nothing, a wait in ms or call.refuse(), got ${quote(answer)}`,
      );
    }
    call.hold(this);
    return answer;
  }

  commit(call: Call): void {
    this.contain(() => this.slot.commit?.(call));
  }

  exit(call: Call, outcome: Outcome): void {
    this.contain(() => this.slot.exit?.(call, outcome));
  }

  abandon(call: Call): void {
    this.exit(call, 'cancelled');
  }

  /** The call holds other slots by now, and an error let through would leak them. */
  private contain(hook: () => void): void {
    try {
      hook();
    } catch (error) {
      const message = error instanceof Error ? error.message : quote(error);
      this.reporter.notify({ type: 'fault', source: 'a custom slot', message, error });
    }
  }
}
