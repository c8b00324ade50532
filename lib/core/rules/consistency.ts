import { overrideValue } from './overrides.js';
import {
  DEFAULT_WAIT_MS,
  DEFAULT_WARM_UP_SEC,
  type KindedRule,
  type Rule,
  type ShapingRule,
} from './schemas.js';

/** A field, and what is wrong with it. */
export type Objection = readonly [field: string, message: string];

/** Why a rule cannot work although each of its fields is valid. */
export function contradictionIn({ kind, rule }: KindedRule): Objection | undefined {
  if (kind === 'system') return undefined;
  if (rule.regex && !compiles(rule.resource)) return ['resource', 'is not a valid regular expression'];
  switch (kind) {
    case 'flow':
      return inShaping(rule) ?? inFlow(rule);
    case 'paramFlow':
      return inShaping(rule) ?? inParamFlow(rule);
    case 'degrade':
      return rule.grade === 'error-ratio' && rule.count > 1
        ? ['count', 'must be from 0 to 1 for a ratio']
        : undefined;
    case 'authority':
      return originsOf(rule).size === 0 ? ['limitApp', 'must name an origin'] : undefined;
  }
}

/** A field that Java Sentinel accepts and then ignores. Such a rule loads, with a warning. */
export function idleFieldIn({ kind, rule }: KindedRule): Objection | undefined {
  if (kind === 'system' || kind === 'authority') return undefined;
  if (kind !== 'flow' && rule.limitApp !== undefined) return ['limitApp', `has no effect on a ${kind} rule`];
  if (kind === 'degrade') return undefined;
  if (rule.grade === 'concurrency' && rule.controlBehavior !== 'reject') {
    return ['controlBehavior', 'has no effect on a concurrency rule'];
  }
  if (rule.burstCount > 0 && (rule.grade === 'concurrency' || queues(rule) || warmsUp(rule))) {
    return ['burstCount', 'has no effect except on a token bucket'];
  }
  // Java writes both defaults on every rule, so only another value shows that someone meant it.
  if (!queues(rule) && rule.maxQueueingTimeMs > 0 && rule.maxQueueingTimeMs !== DEFAULT_WAIT_MS) {
    return ['maxQueueingTimeMs', "has no effect without controlBehavior 'queue'"];
  }
  if (!warmsUp(rule) && rule.warmUpPeriodSec > 0 && rule.warmUpPeriodSec !== DEFAULT_WARM_UP_SEC) {
    return ['warmUpPeriodSec', "has no effect without controlBehavior 'warm-up'"];
  }
  if (kind === 'flow' && rule.strategy === 'direct' && rule.refResource !== undefined) {
    return ['refResource', "has no effect without strategy 'relate' or 'chain'"];
  }
  if (kind === 'flow' && rule.strategy === 'relate' && queues(rule)) {
    return ['refResource', 'has no effect on a queue, which spaces its own calls'];
  }
  if (kind === 'paramFlow' && queues(rule) && rule.maxQueueingTimeMs === 0) {
    return ['maxQueueingTimeMs', 'is 0, so calls that come too soon are refused and none waits'];
  }
  return undefined;
}

/** Whether a rule looks at who is calling or through where. */
export function readsCaller({ kind, rule }: KindedRule): boolean {
  if (kind === 'flow') return rule.limitApp !== 'default' || rule.strategy === 'chain';
  return kind === 'authority' || (kind === 'paramFlow' && rule.key !== undefined);
}

export function queues({ grade, controlBehavior }: ShapingRule): boolean {
  return grade === 'qps' && (controlBehavior === 'queue' || controlBehavior === 'warm-up-queue');
}

export function warmsUp({ grade, controlBehavior }: ShapingRule): boolean {
  return grade === 'qps' && (controlBehavior === 'warm-up' || controlBehavior === 'warm-up-queue');
}

export function originsOf(rule: Rule<'authority'>): Set<string> {
  const origins = rule.limitApp.split(',').map((origin) => origin.trim());
  return new Set(origins.filter((origin) => origin !== ''));
}

function inShaping(rule: ShapingRule): Objection | undefined {
  const concurrency = rule.grade === 'concurrency';
  if (concurrency && rule.count > 0 && rule.count < 1)
    return ['count', 'must be 0, or 1 or more, for concurrency'];
  if (rule.adaptive && !concurrency) return ['adaptive', "needs grade 'concurrency'"];
  if (rule.adaptive && rule.clusterMode)
    return ['adaptive', 'works on one instance, so not with clusterMode'];
  if (warmsUp(rule) && rule.warmUpPeriodSec === 0)
    return ['warmUpPeriodSec', 'must be above 0 for a warm-up'];
  return undefined;
}

function inFlow(rule: Rule<'flow'>): Objection | undefined {
  if (queues(rule) && rule.maxQueueingTimeMs === 0)
    return ['maxQueueingTimeMs', 'must be above 0 for a queue'];
  if (rule.strategy === 'direct') return undefined;
  if (rule.refResource === undefined) return ['refResource', `is required for strategy '${rule.strategy}'`];
  return rule.clusterMode ? ['strategy', "must be 'direct' with clusterMode"] : undefined;
}

function inParamFlow(rule: Rule<'paramFlow'>): Objection | undefined {
  if (rule.key === undefined && rule.paramIdx === undefined) return ['key', 'or paramIdx is required'];
  if (rule.key !== undefined && rule.paramIdx !== undefined)
    return ['paramIdx', 'cannot be used together with key'];
  if (rule.countOnly && rule.grade === 'concurrency') return ['countOnly', "needs grade 'qps'"];
  const misfit = rule.paramFlowItemList.findIndex((item) => overrideValue(item) === undefined);
  if (misfit === -1) return undefined;
  return [
    `paramFlowItemList.${misfit}.object`,
    `is not of classType ${rule.paramFlowItemList[misfit]?.classType}`,
  ];
}

function compiles(source: string): boolean {
  try {
    new RegExp(source);
    return true;
  } catch {
    return false;
  }
}
