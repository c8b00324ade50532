import { REFUSE, type Answer, type Call } from '../call.js';
import type { Check, Quota } from '../check.js';
import type { BlockKind } from '../refusal.js';
import type { ListedRule } from '../rules/listed-rule.js';
import type { ShapingRule } from '../rules/schemas.js';
import type { Counters } from './counters.js';

/** A flow or per-key rule: it finds which counters a call falls under, and asks their shaper. */
export abstract class Limit implements Check {
  abstract readonly kind: BlockKind;
  abstract readonly rule: ShapingRule;
  abstract readonly listed: ListedRule<'flow' | 'paramFlow'>;
  abstract readonly counters: Counters;

  /**
   * The key that this call counts under; several if it brings a list, and nothing if the rule does not apply.
   * A limit with one counter for everyone answers with `NO_KEY`.
   */
  abstract keyOf(call: Call): string | readonly string[] | undefined;

  abstract check(call: Call): Answer;

  /** Tells observers what became of a key, if this kind of limit does. */
  report?(call: Call, key: string, refused: boolean): void;

  /** With several keys, the one that has least left. */
  quota(call: Call): Quota | undefined {
    const { counters, rule } = this;
    const { now } = call;
    const quotas = [this.keyOf(call) ?? []].flat().map((key): Quota => {
      const shaper = counters.shaperFor(key);
      const state = counters.stateFor(key, now);
      const { windowMs } = shaper;
      const limit = shaper.limitOf?.(state, now) ?? shaper.limit;
      return {
        rule,
        limit,
        windowMs,
        remaining: shaper.remaining(state, now),
        resetMs: shaper.resetMs(state, now),
      };
    });
    return quotas.sort((a, b) => a.remaining - b.remaining)[0];
  }

  isIdle(now: number): boolean {
    return this.counters.allIdle(now);
  }
}

/** All keys must pass, and the call waits for the slowest. */
export function checkEach(keys: readonly string[], check: (key: string) => Answer): Answer {
  let waitMs = 0;
  for (const key of keys) {
    const answer = check(key);
    if (answer === REFUSE) return answer;
    waitMs = Math.max(waitMs, answer);
  }
  return waitMs;
}
