import type { BlockKind } from '../core/refusal.js';
import { RESPONSE_BOUNDS_MS } from '../core/statistics/totals.js';
import type { EngineReading } from './engine-state.js';
import type { GroupReading } from './resource-groups.js';
import type { Labels } from './series-labels.js';

export interface Reading {
  readonly groups: readonly GroupReading[];
  readonly engine: EngineReading;
}

export interface Sample {
  readonly labels: Labels;
  readonly value: number;
  readonly metricName?: string;
}

export interface Family {
  readonly name: string;
  readonly help: string;
  readonly type: 'counter' | 'gauge' | 'histogram';
  /** How prom-client joins the workers of `node:cluster`. Default: their sum. */
  readonly aggregator?: 'min' | 'max';
  samples(reading: Reading): Sample[];
}

const RESPONSE_TIME = 'sentinel_response_time_seconds';
/** Some of the engine's own bounds, so the counts are exact. Each costs a series for every resource. */
const BUCKETS_MS = new Set([1, 5, 10, 25, 50, 100, 250, 500, 1000, 2500, 10_000]);
const BREAKER_LEVELS = { closed: 0, 'half-open': 1, open: 2 };

export const FAMILIES: readonly Family[] = [
  {
    name: 'sentinel_calls_passed_total',
    help: 'Calls that were admitted and started.',
    type: 'counter',
    samples: byResource(({ totals }) => totals.passed),
  },
  {
    name: 'sentinel_calls_refused_total',
    help: 'Calls that were refused, by the kind of rule.',
    type: 'counter',
    samples: ({ groups }) => groups.flatMap(refusals),
  },
  {
    name: 'sentinel_calls_queued_total',
    help: 'Calls that waited before they started.',
    type: 'counter',
    samples: byResource(({ totals }) => totals.queued),
  },
  {
    name: 'sentinel_calls_failed_total',
    help: 'Calls that ended in an error that breakers count.',
    type: 'counter',
    samples: byResource(({ totals }) => totals.errors),
  },
  {
    name: 'sentinel_dry_run_refusals_total',
    help: 'Refusals that dry-run rules held back.',
    type: 'counter',
    samples: byResource(({ totals }) => totals.dryRunRefused),
  },
  {
    name: 'sentinel_calls_in_flight',
    help: 'Calls that are running or waiting to.',
    type: 'gauge',
    samples: byResource(({ resources }) => resources.reduce((sum, { meter }) => sum + meter.inFlight, 0)),
  },
  {
    name: RESPONSE_TIME,
    help: 'Time from the start of a call to its response, without its wait in a queue.',
    type: 'histogram',
    samples: ({ groups }) => groups.reduce<Sample[]>(addHistogram, []),
  },
  {
    name: 'sentinel_breaker_state',
    help: 'The worst state among the breakers of a resource: 0 closed, 1 half-open, 2 open.',
    type: 'gauge',
    aggregator: 'max',
    samples: byResource(worstBreakerLevel),
  },
  {
    name: 'sentinel_calls_waiting',
    help: 'Calls that are admitted and have not started.',
    type: 'gauge',
    samples: single(({ waiting }) => waiting),
  },
  {
    name: 'sentinel_rules',
    help: 'Rules in force.',
    type: 'gauge',
    aggregator: 'max',
    samples: ({ engine }) => [...engine.ruleCounts].map(([kind, value]) => ({ labels: { kind }, value })),
  },
  {
    name: 'sentinel_source_faulty',
    help: '1 while a rule source or another outside part has a fault, and 0 once it has recovered.',
    type: 'gauge',
    aggregator: 'max',
    samples: ({ engine }) =>
      [...engine.faulty].map(([source, faulty]) => ({ labels: { source }, value: Number(faulty) })),
  },
  {
    name: 'sentinel_cluster_up',
    help: '1 while shared limits are decided on the cluster store.',
    type: 'gauge',
    aggregator: 'min',
    samples: single(({ cluster }) => cluster && Number(cluster.state === 'up')),
  },
  {
    name: 'sentinel_cluster_instances',
    help: 'The last known number of instances that share limits.',
    type: 'gauge',
    aggregator: 'max',
    samples: single(({ cluster }) => cluster?.instances),
  },
  {
    name: 'sentinel_cpu_usage_ratio',
    help: 'The share in use of the CPU that this process can use.',
    type: 'gauge',
    aggregator: 'max',
    samples: single(({ signals }) => signals?.cpuUsage),
  },
  {
    name: 'sentinel_queue_delay_seconds',
    help: 'The longest that a request can have waited for the event loop in the last second.',
    type: 'gauge',
    aggregator: 'max',
    samples: single(({ signals }) => signals && signals.queueDelayMs / 1000),
  },
];

function byResource(valueOf: (group: GroupReading) => number | undefined): Family['samples'] {
  return ({ groups }) => {
    const samples: Sample[] = [];
    for (const group of groups) {
      const value = valueOf(group);
      if (value !== undefined) samples.push({ labels: group.labels.own, value });
    }
    return samples;
  };
}

function single(valueOf: (engine: EngineReading) => number | undefined): Family['samples'] {
  return ({ engine }) => {
    const value = valueOf(engine);
    return value === undefined ? [] : [{ labels: {}, value }];
  };
}

/** A kind that can refuse shows as 0 beforehand, since `rate()` misses the jump with which a series begins. */
function refusals({ labels, resources, totals }: GroupReading): Sample[] {
  const canRefuse = (kind: BlockKind): boolean =>
    resources.some(
      ({ plan }) =>
        (kind === 'flow' && plan.checksByOrigin) || plan.checks.some((check) => check.kind === kind),
    );
  return (Object.entries(totals.refused) as [BlockKind, number][])
    .filter(([kind, value]) => value > 0 || canRefuse(kind))
    .map(([kind, value]) => ({ labels: labels.with('kind', kind), value }));
}

function worstBreakerLevel({ resources }: GroupReading): number | undefined {
  let worst: number | undefined;
  for (const { plan } of resources) {
    for (const { state } of plan.breakers) worst = Math.max(worst ?? 0, BREAKER_LEVELS[state]);
  }
  return worst;
}

function addHistogram(samples: Sample[], { labels, totals }: GroupReading): Sample[] {
  if (totals.responseCounts === undefined) return samples;
  const metricName = `${RESPONSE_TIME}_bucket`;
  let value = 0;
  totals.responseCounts.forEach((count, bucket) => {
    const boundMs = RESPONSE_BOUNDS_MS[bucket];
    value += count;
    if (boundMs === undefined) samples.push({ metricName, labels: labels.with('le', '+Inf'), value });
    else if (BUCKETS_MS.has(boundMs))
      samples.push({ metricName, labels: labels.with('le', boundMs / 1000), value });
  });
  samples.push(
    { metricName: `${RESPONSE_TIME}_sum`, labels: labels.own, value: totals.responseMsSum / 1000 },
    { metricName: `${RESPONSE_TIME}_count`, labels: labels.own, value },
  );
  return samples;
}
