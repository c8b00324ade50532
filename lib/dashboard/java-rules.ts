import type { KindedRule, ShapingRule } from '../core/rules/schemas.js';

/** A rule in the fields and codes of Java Sentinel. Each field has the name of the one that it comes from. */
export type JavaRule = Readonly<Record<string, unknown>>;

/** What is left of a rule once it has been through the dashboard. Reading that and asking again gives the same. */
export function javaForm({ kind, rule }: KindedRule): JavaRule {
  switch (kind) {
    case 'flow':
      return {
        ...shaping(rule),
        limitApp: rule.limitApp,
        strategy: ['direct', 'relate', 'chain'].indexOf(rule.strategy),
        refResource: rule.refResource,
        warmUpPeriodSec: int(rule.warmUpPeriodSec),
      };
    case 'paramFlow':
      return {
        ...shaping(rule),
        limitApp: 'default',
        // Java has no keys, and the dashboard needs an index.
        paramIdx: rule.paramIdx ?? 0,
        durationInSec: int(rule.durationInSec),
        burstCount: int(rule.burstCount),
        paramFlowItemList: rule.paramFlowItemList.map(({ object, classType, count }) => ({
          object,
          classType: classType || 'java.lang.String',
          count: int(count),
        })),
      };
    case 'degrade':
      return {
        resource: rule.resource,
        limitApp: 'default',
        grade: ['slow-ratio', 'error-ratio', 'error-count'].indexOf(rule.grade),
        count: rule.count,
        timeWindow: int(rule.timeWindow),
        minRequestAmount: int(rule.minRequestAmount),
        statIntervalMs: int(rule.statIntervalMs),
        slowRatioThreshold: rule.slowRatioThreshold,
      };
    case 'authority':
      return {
        resource: rule.resource,
        limitApp: rule.limitApp,
        strategy: rule.strategy === 'allow' ? 0 : 1,
      };
    case 'system':
      return {
        qps: rule.qps ?? -1,
        maxThread: int(rule.maxThread ?? -1),
        avgRt: int(rule.avgRt ?? -1),
        highestSystemLoad: rule.highestSystemLoad ?? -1,
        highestCpuUsage: rule.highestCpuUsage ?? -1,
      };
  }
}

/** A dry-run rule would look as if it were enforced, and a queue-delay rule would look empty. */
export function canBeShown({ kind, rule }: KindedRule): boolean {
  return !rule.dryRun && !(kind === 'system' && rule.maxQueueDelayMs !== undefined);
}

function shaping(rule: ShapingRule): JavaRule {
  const thresholdType = rule.clusterConfig?.thresholdType === 'per-instance' ? 0 : 1;
  return {
    resource: rule.resource,
    grade: rule.grade === 'concurrency' ? 0 : 1,
    count: rule.count,
    controlBehavior: { reject: 0, 'warm-up': 1, queue: 2, 'warm-up-queue': 3, 'token-bucket': 0 }[
      rule.controlBehavior
    ],
    maxQueueingTimeMs: int(rule.maxQueueingTimeMs),
    clusterMode: rule.clusterMode,
    clusterConfig: rule.clusterMode ? { thresholdType } : undefined,
  };
}

/** Java reads these fields as 32-bit integers. */
function int(value: number): number {
  return Math.min(Math.ceil(value), 2 ** 31 - 1);
}
