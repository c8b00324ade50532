import { PASS, type Answer, type Call, type Hold } from '../call.js';
import type { Check } from '../check.js';
import type { Engine } from '../engine.js';
import type { Memories, Memory } from '../memory.js';
import type { ListedRule } from '../rules/listed-rule.js';
import { SYSTEM_FIELDS, type Rule, type SystemField } from '../rules/schemas.js';
import { Concurrency } from '../shapers/concurrency.js';
import { FailFast } from '../shapers/fail-fast.js';
import { ResponseTimes } from '../signals/response-times.js';
import { CpuShedder } from './system-cpu.js';
import { LoadShedder } from './system-load.js';
import { QueueDelayShedder } from './system-queue-delay.js';

type Judge = (call: Call) => Answer;
type JudgeFactory = (limit: number, engine: Engine, memory: Memory, dryRun: boolean) => Judge;

interface Shedder {
  admits(call: Call, limit: number): boolean;
}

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
      if (limit === undefined) return [];
      const judge = JUDGES[field](
        limit,
        engine,
        memories.get(listed)!,
        rule.dryRun || engine.settings.dryRun,
      );
      return [{ kind: 'system', rule, check: (call) => (call.inbound ? judge(call) : PASS) }];
    }),
  );
}

/** Whether a system rule judges a call only once, in `Sentinel.shed` if the call goes through that. */
export function judgesOnce(rule: Rule<'system'>): boolean {
  return (rule.highestSystemLoad ?? rule.highestCpuUsage ?? rule.maxQueueDelayMs) !== undefined;
}

const JUDGES: Record<SystemField, JudgeFactory> = {
  qps(limit, { inbound, second }) {
    const shaper = new FailFast(limit, second, false);
    return (call) => shaper.check(inbound, call);
  },

  maxThread(limit, { inbound }) {
    const shaper = new Concurrency(limit, false);
    return (call) => shaper.check(inbound, call);
  },

  avgRt(limit, engine, memory) {
    const times = memory.recall(() => new ResponseTimes(engine));
    return holding(
      () => times,
      (call) => (times.meanMs(call.now) > limit ? call.refuse() : PASS),
    );
  },

  highestSystemLoad(limit, engine, memory) {
    const shedder = memory.recall(() => new LoadShedder(engine));
    return holding(() => shedder.newHold(), once(shedder, limit));
  },

  highestCpuUsage(limit, { source }, memory, dryRun) {
    const shedder = memory.recall(() => new CpuShedder(source, dryRun));
    return once(shedder, limit);
  },

  maxQueueDelayMs(limit, engine, memory, dryRun) {
    const shedder = memory.recall(() => new QueueDelayShedder(engine, dryRun));
    return once(shedder, limit);
  },
};

function once(shedder: Shedder, limit: number): Judge {
  return (call) => (call.options.screened || shedder.admits(call, limit) ? PASS : call.refuse());
}

function holding(holdFor: () => Hold, judge: Judge): Judge {
  return (call) => {
    const answer = judge(call);
    if (answer === PASS) call.hold(holdFor());
    return answer;
  };
}
