// Each behaviour and kind of rule, with limits that no benchmark reaches, so that every call does all the work of passing.
import type { FlowRule, ParamFlowRule, RuleSet, SystemRule } from 'nestjs-sentinel/core';
import { figure, table } from './report.js';
import { median, over, type Samples } from './rounds.js';

export const UNREACHED = 1e12;
/** Every case is called with this origin, in this context. */
export const ORIGIN = 'partner';
export const PLAIN = 'fail fast';

interface Names {
  readonly resource: string;
  /** The resource through which calls come in. */
  readonly entrance: string;
  /** Another resource of the app. */
  readonly other: string;
}

type RulesFor = (names: Names) => RuleSet;

const flow =
  (fields: Partial<FlowRule> = {}): RulesFor =>
  ({ resource }) => ({ flow: [{ resource, count: UNREACHED, ...fields }] });

const perKey =
  (fields: Partial<ParamFlowRule>): RulesFor =>
  ({ resource }) => ({ paramFlow: [{ resource, count: UNREACHED, ...fields }] });

const breaker =
  (grade: 'slow-ratio' | 'error-ratio', count: number): RulesFor =>
  ({ resource }) => ({ degrade: [{ resource, grade, count, timeWindow: 10 }] });

const system =
  (rule: SystemRule): RulesFor =>
  () => ({ system: [rule] });

const allowList: RulesFor = ({ resource }) => ({ authority: [{ resource, limitApp: `a,b,${ORIGIN}` }] });

const together =
  (...cases: RulesFor[]): RulesFor =>
  (names) =>
    Object.assign({}, ...cases.map((rulesFor) => rulesFor(names)));

export const ruleCases = {
  [PLAIN]: flow(),
  'fail fast, one-hour window': flow({ durationInSec: 3600 }),
  'warm-up': flow({ controlBehavior: 'warm-up' }),
  'queue, empty': flow({ controlBehavior: 'queue' }),
  'warm-up with queue, empty': flow({ controlBehavior: 'warm-up-queue' }),
  'token bucket': flow({ controlBehavior: 'token-bucket' }),
  concurrency: flow({ grade: 'concurrency' }),
  'adaptive concurrency': flow({ grade: 'concurrency', adaptive: true }),
  'a named origin': flow({ limitApp: ORIGIN }),
  'each other origin': flow({ limitApp: 'other' }),
  relate: (names) => flow({ strategy: 'relate', refResource: names.other })(names),
  chain: (names) => flow({ strategy: 'chain', refResource: names.entrance })(names),
  'a `*` rule': flow({ resource: '*' }),
  'dry run': flow({ dryRun: true }),
  'per argument': perKey({ paramIdx: 0 }),
  'per IP': perKey({ key: 'ip' }),
  'per IP, failures only': perKey({ key: 'ip', countOnly: 'failures', durationInSec: 900 }),
  'breaker on errors': breaker('error-ratio', 0.5),
  'breaker on slow calls': breaker('slow-ratio', 60_000),
  'allow list': allowList,
  'system: QPS and concurrency': system({ qps: UNREACHED, maxThread: UNREACHED }),
  'system: response time': system({ avgRt: UNREACHED }),
  'system: load and CPU': system({ highestSystemLoad: UNREACHED, highestCpuUsage: 1 }),
  'system: queue delay': system({ maxQueueDelayMs: 60_000 }),
  'all five kinds': together(
    flow(),
    perKey({ key: 'ip' }),
    breaker('error-ratio', 0.5),
    allowList,
    system({ qps: UNREACHED }),
  ),
} satisfies Record<string, RulesFor>;

export type RuleCase = keyof typeof ruleCases;
export const RULE_CASES = Object.keys(ruleCases) as RuleCase[];

/** Each case's cost beside the plain one's. Those above three times it stand out. */
export function ruleCaseTable(heading: string, costs: Record<RuleCase, Samples>): void {
  table(
    ['Rule', heading, `Against ${PLAIN}`],
    RULE_CASES.map((name) => {
      const ratio = over(costs[name], costs[PLAIN]);
      return [name, figure(costs[name]), median(ratio) > 3 ? `**${figure(ratio)}**` : figure(ratio)];
    }),
  );
}
