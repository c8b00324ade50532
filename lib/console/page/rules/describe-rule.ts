import type { PlainRule, RuleKind } from '../../api-types.js';
import { DEFAULTS } from './schema.js';

export const KIND_NAMES: Record<RuleKind, string> = {
  flow: 'Flow',
  paramFlow: 'Per key',
  degrade: 'Breaker',
  authority: 'Authority',
  system: 'System',
};

const PERIODS: Record<string, string> = { 1: 'a second', 60: 'a minute', 3600: 'an hour', 86_400: 'a day' };

const EXCEPTIONS_NAMED = 3;

/** A rule with its defaults, as far as it is read here. */
type Fields = Record<string, string | number | boolean | undefined> & {
  paramFlowItemList?: { object: string; count: number }[];
  clusterConfig?: { thresholdType?: string };
};

export function targetOf(rule: PlainRule): string {
  if (rule.resource === '*') return 'Each resource (*)';
  return typeof rule.resource === 'string' ? rule.resource : 'All inbound calls';
}

/** A rule in a few words: "100 a second, queued for up to 500 ms". */
export function describeRule(kind: RuleKind, plain: PlainRule): string {
  const rule = { ...DEFAULTS[kind], ...plain } as Fields;
  const describe = { flow, paramFlow, degrade, authority, system }[kind];
  return [...describe(rule), rule.regex === true && 'on each match'].filter(Boolean).join(', ');
}

type Phrases = (string | false)[];

function flow(rule: Fields): Phrases {
  const { limitApp, strategy, refResource } = rule;
  const whose =
    limitApp === 'default' ? '' : limitApp === 'other' ? ' for each other origin' : ` for origin ${limitApp}`;
  return [
    limit(rule) + whose,
    strategy === 'relate' && `counting calls to ${refResource}`,
    strategy === 'chain' && `through ${refResource}`,
    ...shaping(rule),
  ];
}

function paramFlow(rule: Fields): Phrases {
  const exceptions = (rule.paramFlowItemList ?? []).map(({ object, count }) => `${count} for ${object}`);
  const unnamed = exceptions.length - EXCEPTIONS_NAMED;
  return [
    `${limit(rule)} for each ${rule.key ?? `value of argument ${rule.paramIdx}`}`,
    rule.countOnly === 'failures' && 'failures only',
    ...shaping(rule),
    exceptions.length > 0 && `but ${exceptions.slice(0, EXCEPTIONS_NAMED).join(', ')}`,
    unnamed > 0 && `and ${unnamed} more`,
  ];
}

function limit({ count, grade, durationInSec }: Fields): string {
  return `${count} ${grade === 'concurrency' ? 'at once' : (PERIODS[String(durationInSec)] ?? `in ${durationInSec} s`)}`;
}

function shaping(rule: Fields): Phrases {
  const behavior = rule.grade === 'qps' ? String(rule.controlBehavior) : '';
  return [
    behavior.includes('warm-up') && `warming up over ${rule.warmUpPeriodSec} s`,
    behavior.includes('queue') && `queued for up to ${rule.maxQueueingTimeMs} ms`,
    behavior === 'token-bucket' && 'token bucket',
    Number(rule.burstCount) > 0 && `burst of ${rule.burstCount} more`,
    rule.adaptive === true && 'adaptive',
    rule.clusterMode === true && 'shared by the fleet',
    rule.clusterConfig?.thresholdType === 'per-instance' && 'with that count for each instance',
  ];
}

function degrade(rule: Fields): Phrases {
  const { grade, count, slowRatioThreshold, timeWindow } = rule;
  const isSet = (field: string): boolean => rule[field] !== DEFAULTS.degrade[field];
  const over = (share: unknown): string =>
    share === 1 ? 'all' : `over ${Number((Number(share) * 100).toPrecision(6))}% of`;
  const cause = {
    'slow-ratio': `${over(slowRatioThreshold)} calls take over ${count} ms`,
    'error-ratio': `${over(count)} calls fail`,
    'error-count': `over ${count} calls fail`,
  }[String(grade)];
  return [
    `Opens for ${timeWindow} s when ${cause}`,
    isSet('statIntervalMs') && `counted over ${rule.statIntervalMs} ms`,
    isSet('minRequestAmount') && `out of ${rule.minRequestAmount} or more`,
    isSet('probeCount') && `closes after ${rule.probeCount} trial calls`,
  ];
}

function authority({ strategy, limitApp }: Fields): Phrases {
  return [`${strategy === 'allow' ? 'Admits only' : 'Refuses'} ${limitApp}`];
}

function system({
  qps,
  maxThread,
  avgRt,
  highestSystemLoad,
  highestCpuUsage,
  maxQueueDelayMs,
}: Fields): Phrases {
  return [
    qps !== undefined && `Sheds above ${qps} calls a second`,
    maxThread !== undefined && `Sheds above ${maxThread} calls at once`,
    avgRt !== undefined && `Sheds above a mean of ${avgRt} ms`,
    highestSystemLoad !== undefined && `Sheds above a load of ${highestSystemLoad}`,
    highestCpuUsage !== undefined && `Sheds above ${Math.round(Number(highestCpuUsage) * 100)}% CPU`,
    maxQueueDelayMs !== undefined && `Sheds after ${maxQueueDelayMs} ms in the queue`,
  ];
}
