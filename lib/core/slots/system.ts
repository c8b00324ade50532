import { PASS, type Answer, type Call } from '../call.js';
import type { Check } from '../check.js';
import type { Engine } from '../engine.js';
import type { Memories, Memory } from '../memory.js';
import type { ListedRule } from '../rules/listed-rule.js';
import { SYSTEM_FIELDS, type SystemField } from '../rules/schemas.js';
import { Concurrency } from '../shapers/concurrency.js';
import { FailFast } from '../shapers/fail-fast.js';
import { SlidingWindow } from '../statistics/sliding-window.js';

type Judge = (call: Call) => Answer;
type JudgeFactory = (limit: number, engine: Engine, memory: Memory) => Judge;

/** One check for each system rule, in Sentinel's order. They judge inbound calls by all inbound calls together. */
export function systemChecks(
  engine: Engine,
  rules: readonly ListedRule<'system'>[],
  memories: Memories,
): Check[] {
  return SYSTEM_FIELDS.flatMap((field) =>
    rules.flatMap((listed): Check[] => {
      const { rule } = listed;
      const limit = rule[field];
      const judge = limit === undefined ? undefined : JUDGES[field]?.(limit, engine, memories.get(listed)!);
      return judge ? [{ kind: 'system', rule, check: (call) => (call.inbound ? judge(call) : PASS) }] : [];
    }),
  );
}

const JUDGES: Partial<Record<SystemField, JudgeFactory>> = {
  qps(limit, { inbound, second }) {
    const shaper = new FailFast(limit, second, false);
    return (call) => shaper.check(inbound, call);
  },

  maxThread(limit, { inbound }) {
    const shaper = new Concurrency(limit, false);
    return (call) => shaper.check(inbound, call);
  },

  avgRt(limit, { clock, second }, memory) {
    const { calls, totalMs } = memory.recall(() => ({
      calls: new SlidingWindow(),
      totalMs: new SlidingWindow(),
    }));
    const timing = {
      exit({ responseMs }: Call): void {
        const now = clock.now();
        calls.add(1, now, now, second);
        totalMs.add(responseMs, now, now, second);
      },
    };
    return (call) => {
      if (totalMs.sum(call.now, second) > limit * calls.sum(call.now, second)) return call.refuse();
      call.hold(timing);
      return PASS;
    };
  },
};
