import { z } from 'zod';
import { aboveZero, choice, flag, number, numeric, text, wholeAboveZero, zeroOrMore } from './fields.js';

/** Picks a value out of a call: a path such as `'user.id'`, the name of a registered selector, or a function. */
export type Selector = string | SelectorFunction;

// Declared as a method, whose parameters are bivariant, so that users can name their own request type.
export type SelectorFunction = { select(request: unknown, executionContext: unknown): unknown }['select'];

export const DEFAULT_WAIT_MS = 500;
export const DEFAULT_WARM_UP_SEC = 10;

const switches = {
  dryRun: flag.default(false).describe('Report what the rule would refuse, and refuse nothing.'),
  enabled: flag
    .default(true)
    .describe('False turns off this rule, and lower layers’ rules for the same thing.'),
};

const target = {
  resource: text.describe(
    'A route such as "GET /products/:id", Class.method, a given name, or "*" for each resource.',
  ),
  regex: flag.default(false).describe('Read resource as a regular expression for the whole name.'),
};

const shaping = {
  count: zeroOrMore.describe('Calls in each durationInSec, or calls at once for concurrency. 0 refuses all.'),
  grade: choice(['concurrency', 'qps']).default('qps').describe('What count limits.'),
  controlBehavior: choice(['reject', 'warm-up', 'queue', 'warm-up-queue'], ['token-bucket'])
    .default('reject')
    .describe('How calls are shaped.'),
  durationInSec: aboveZero.default(1).describe('The period that count refers to.'),
  warmUpPeriodSec: zeroOrMore.default(DEFAULT_WARM_UP_SEC).describe('Time from cold to the full rate.'),
  burstCount: zeroOrMore.default(0).describe('What a token bucket holds beyond count.'),
  adaptive: flag.default(false).describe('Find the concurrency limit, up to count, from response times.'),
  clusterMode: flag.default(false).describe('Share the limit between instances.'),
  clusterConfig: z
    .object({ thresholdType: choice(['per-instance', 'global']).default('global') }, 'must be an object')
    .optional()
    .describe('Whether count is for each instance or for all together (the default).'),
};

const longestWait = zeroOrMore.describe('The longest that a queued call may wait.');
const unusedLimitApp = text.optional().describe('Has no effect on this kind of rule, as in Java Sentinel.');
const ratio = numeric(number.min(0, 'must be from 0 to 1').max(1, 'must be from 0 to 1'));

const flow = z.strictObject({
  ...target,
  ...shaping,
  maxQueueingTimeMs: longestWait.default(DEFAULT_WAIT_MS),
  limitApp: text.default('default').describe('"default" for all callers together, an origin, or "other".'),
  strategy: choice(['direct', 'relate', 'chain']).default('direct').describe('Whose calls are counted.'),
  refResource: text.optional().describe('The resource to yield to (relate), or the entrance (chain).'),
  ...switches,
});

const override = z.strictObject(
  {
    object: z
      .union([z.string(), z.number(), z.boolean()], 'must be text or a number')
      .transform(String)
      .describe('The value that has its own count.'),
    classType: z
      .string('must be text')
      .optional()
      .describe('The value’s Java type, if the rule came from Java.'),
    count: zeroOrMore,
  },
  'must be an object',
);

const paramFlow = z.strictObject({
  ...target,
  key: z
    .union(
      [text, z.custom<SelectorFunction>((value) => typeof value === 'function')],
      'must be a path or a function',
    )
    .optional()
    .describe('What to limit by: "ip", "user.id", "body.email", or the name of a selector.'),
  paramIdx: numeric(number.int('must be a whole number'))
    .optional()
    .describe('The argument to limit by; negative counts from the end.'),
  ...shaping,
  maxQueueingTimeMs: longestWait.default(0),
  countOnly: choice([], ['failures']).optional().describe('Refund the calls that succeed.'),
  paramFlowItemList: z
    .array(override, 'must be a list')
    .default([])
    .describe('Values that have their own count.'),
  limitApp: unusedLimitApp,
  ...switches,
});

const degrade = z.strictObject({
  ...target,
  grade: choice(['slow-ratio', 'error-ratio', 'error-count'])
    .default('slow-ratio')
    .describe('What opens it.'),
  count: zeroOrMore.describe('Slow above this many ms, the error ratio, or the number of errors.'),
  timeWindow: aboveZero.describe('Seconds to stay open.'),
  minRequestAmount: wholeAboveZero.default(5).describe('Calls needed in an interval before it can open.'),
  statIntervalMs: aboveZero.default(1000).describe('The interval in which calls are counted.'),
  slowRatioThreshold: ratio.default(1).describe('The share of slow calls that opens it.'),
  probeCount: wholeAboveZero.default(1).describe('Trial calls that must succeed before it closes.'),
  limitApp: unusedLimitApp,
  ...switches,
});

const authority = z.strictObject({
  ...target,
  limitApp: text.describe('Origins, separated by commas.'),
  strategy: choice(['allow', 'deny'])
    .default('allow')
    .describe('Admit only these origins, or all but these.'),
  ...switches,
});

const systemLimit = numeric(number).optional();

const systemLimits = {
  qps: systemLimit.describe('Inbound calls a second.'),
  maxThread: systemLimit.describe('Inbound calls at once.'),
  avgRt: systemLimit.describe('Mean response time of the last second, in ms.'),
  highestSystemLoad: systemLimit.describe('The one-minute load average.'),
  highestCpuUsage: numeric(number.max(1, 'must be from 0 to 1, not a percentage'))
    .optional()
    .describe('The share, from 0 to 1, of the CPU that this process can use.'),
  maxQueueDelayMs: systemLimit.describe('How long a request may have waited for the event loop.'),
};

const system = z.strictObject({ ...systemLimits, ...switches });

/** Each field on its own. What fields demand of each other is in `consistency.ts`. */
export const ruleSchemas = { flow, paramFlow, degrade, authority, system };

export type RuleKind = keyof typeof ruleSchemas;
export const RULE_KINDS = Object.keys(ruleSchemas) as readonly RuleKind[];

export type SystemField = keyof typeof systemLimits;
export const SYSTEM_FIELDS = Object.keys(systemLimits) as readonly SystemField[];

/** A rule as users write it. */
export type RuleInput<Kind extends RuleKind = RuleKind> = z.input<(typeof ruleSchemas)[Kind]>;
export type FlowRule = RuleInput<'flow'>;
export type ParamFlowRule = RuleInput<'paramFlow'>;
export type DegradeRule = RuleInput<'degrade'>;
export type AuthorityRule = RuleInput<'authority'>;
export type SystemRule = RuleInput<'system'>;
export type RuleSet = { readonly [Kind in RuleKind]?: readonly RuleInput<Kind>[] };

/** A rule as the engine holds it: checked, with defaults filled and names in place of codes. */
export type Rule<Kind extends RuleKind = RuleKind> = Readonly<z.output<(typeof ruleSchemas)[Kind]>>;
export type Rules = { [Kind in RuleKind]: Rule<Kind>[] };

/** A rule together with its kind, as a union that narrows. */
export type KindedRule<Kind extends RuleKind = RuleKind> = {
  [Each in Kind]: { readonly kind: Each; readonly rule: Rule<Each> };
}[Kind];

export type ShapingRule = Rule<'flow' | 'paramFlow'>;
