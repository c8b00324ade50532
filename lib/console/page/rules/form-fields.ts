import type { PlainRule, RuleKind } from '../../api-types.js';
import { DEFAULTS } from './schema.js';

export interface FormField {
  readonly name: string;
  readonly label: string;
  readonly control: 'text' | 'number' | 'switch' | 'resource' | 'exceptions' | Choices;
}

/** Labels by value. The empty value leaves the field out. */
type Choices = Record<string, string>;
type Entry = readonly [name: string, label: string, control: FormField['control']] | false;

const TARGET: Entry[] = [['resource', 'Resource', 'resource']];
const REGEX: Entry = ['regex', 'Regular expression', 'switch'];

/** The fields that have an effect, given what the others are set to. */
export function fieldsFor(kind: RuleKind, draft: PlainRule): FormField[] {
  const entries: Entry[] = [
    ...{ flow, paramFlow, degrade, authority, system }[kind]({ ...DEFAULTS[kind], ...draft }),
    kind !== 'system' && REGEX,
    ['dryRun', 'Dry run', 'switch'],
    ['enabled', 'Enabled', 'switch'],
  ];
  return entries.flatMap((entry) => (entry ? [{ name: entry[0], label: entry[1], control: entry[2] }] : []));
}

/** The rule that a form stands for. A field that has gone out of sight leaves nothing behind. */
export function ruleFrom(kind: RuleKind, draft: PlainRule): PlainRule {
  const rule: PlainRule = {};
  for (const { name } of fieldsFor(kind, draft)) if (draft[name] !== '') rule[name] = draft[name];
  if (typeof rule.clusterConfig === 'string') rule.clusterConfig = { thresholdType: rule.clusterConfig };
  return rule;
}

export function draftFrom({ clusterConfig, ...rule }: PlainRule): PlainRule {
  const shared = clusterConfig as { thresholdType: string } | undefined;
  return shared ? { ...rule, clusterConfig: shared.thresholdType } : rule;
}

function flow(rule: PlainRule): Entry[] {
  return [
    ...TARGET,
    ...shaping(rule, rule.controlBehavior === 'token-bucket'),
    ['limitApp', 'Origin', 'text'],
    [
      'strategy',
      'Calls counted',
      { direct: 'Its own', relate: 'Another resource’s', chain: 'Through one entrance' },
    ],
    rule.strategy !== 'direct' && [
      'refResource',
      rule.strategy === 'chain' ? 'Entrance' : 'Other resource',
      'resource',
    ],
    ...sharing(rule),
  ];
}

function paramFlow(rule: PlainRule): Entry[] {
  const isSet = (value: unknown): boolean => value !== undefined && value !== '';
  return [
    ...TARGET,
    !isSet(rule.paramIdx) && ['key', 'Key', 'text'],
    !isSet(rule.key) && ['paramIdx', 'Or argument number', 'number'],
    ...shaping(rule, rule.controlBehavior === 'token-bucket' || rule.controlBehavior === 'reject'),
    rule.grade === 'qps' && ['countOnly', 'Calls counted', { '': 'All', failures: 'Failures only' }],
    ['paramFlowItemList', 'Exceptions', 'exceptions'],
    ...sharing(rule),
  ];
}

function shaping({ grade, controlBehavior, durationInSec }: PlainRule, bursts: boolean): Entry[] {
  const isRate = grade === 'qps';
  const behavior = isRate ? String(controlBehavior) : '';
  const behaviors = {
    reject: 'Refuse the excess',
    queue: 'Queue evenly',
    'warm-up': 'Warm up',
    'warm-up-queue': 'Warm up and queue',
    'token-bucket': 'Token bucket',
  };
  return [
    ['count', 'Count', 'number'],
    ['grade', 'Limit on', { qps: 'Rate', concurrency: 'Calls at once' }],
    // The period is part of what identifies a rule, so an override must keep one that is set even where it has no effect.
    (isRate || (typeof durationInSec === 'number' && durationInSec !== 1)) && [
      'durationInSec',
      'Period (s)',
      'number',
    ],
    isRate && ['controlBehavior', 'Behaviour', behaviors],
    behavior.includes('warm-up') && ['warmUpPeriodSec', 'Warm-up (s)', 'number'],
    behavior.includes('queue') && ['maxQueueingTimeMs', 'Longest wait (ms)', 'number'],
    isRate && bursts && ['burstCount', 'Burst', 'number'],
  ];
}

function sharing({ grade, clusterMode }: PlainRule): Entry[] {
  return [
    grade === 'concurrency' && ['adaptive', 'Adaptive', 'switch'],
    ['clusterMode', 'Shared by the fleet', 'switch'],
    clusterMode === true && [
      'clusterConfig',
      'Count is for',
      { global: 'All together', 'per-instance': 'Each instance' },
    ],
  ];
}

function degrade({ grade }: PlainRule): Entry[] {
  const counts = {
    'slow-ratio': 'Slow above (ms)',
    'error-ratio': 'Error ratio (0 to 1)',
    'error-count': 'Errors',
  };
  return [
    ...TARGET,
    [
      'grade',
      'Opens on',
      { 'slow-ratio': 'Slow calls', 'error-ratio': 'Share of errors', 'error-count': 'Number of errors' },
    ],
    ['count', counts[grade as keyof typeof counts], 'number'],
    grade === 'slow-ratio' && ['slowRatioThreshold', 'Slow ratio (0 to 1)', 'number'],
    ['timeWindow', 'Stays open (s)', 'number'],
    ['minRequestAmount', 'Fewest calls', 'number'],
    ['statIntervalMs', 'Interval (ms)', 'number'],
    ['probeCount', 'Trial calls', 'number'],
  ];
}

function authority(): Entry[] {
  return [
    ...TARGET,
    ['strategy', 'List', { allow: 'Admit only these', deny: 'Refuse these' }],
    ['limitApp', 'Origins', 'text'],
  ];
}

function system(): Entry[] {
  return [
    ['maxQueueDelayMs', 'Queue delay (ms)', 'number'],
    ['highestCpuUsage', 'CPU (0 to 1)', 'number'],
    ['qps', 'Calls a second', 'number'],
    ['maxThread', 'Calls at once', 'number'],
    ['avgRt', 'Mean response time (ms)', 'number'],
    ['highestSystemLoad', 'Load average', 'number'],
  ];
}
