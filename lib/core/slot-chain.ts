import { REFUSE, SPARE } from './call.js';
import type { Check } from './check.js';
import type { Entry } from './entry.js';
import type { Refusal } from './refusal.js';
import { Limit } from './slots/limit.js';

/**
 * Asks each check in turn, and returns the first refusal. Otherwise the call is left with the longest wait that
 * was asked for, and with the holds that will change state if it is committed.
 */
export function runChecks(checks: readonly Check[], call: Entry): Refusal | undefined {
  for (let i = 0; i < checks.length; i++) {
    const check = checks[i]!;
    const answer = check.check(call);
    if (answer === REFUSE) {
      return call.refusedBy(
        check,
        i + 1 < checks.length ? retryAfterAll(checks, i, call) : call.retryAfterMs,
      );
    }
    if (answer === SPARE) break;
    if (answer > call.waitMs) call.waitMs = answer;
  }
  return undefined;
}

/** A caller who has spent both this second's and this minute's allowance is told the later time. */
function retryAfterAll(checks: readonly Check[], refusing: number, call: Entry): number | undefined {
  let { retryAfterMs } = call;
  for (let i = refusing + 1; i < checks.length && retryAfterMs !== undefined; i++) {
    const check = checks[i];
    if (check instanceof Limit && check.check(call) === REFUSE) {
      retryAfterMs = call.retryAfterMs && Math.max(retryAfterMs, call.retryAfterMs);
    }
  }
  return retryAfterMs;
}
