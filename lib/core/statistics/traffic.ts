import { RESPONSE_BOUNDS_MS, type Totals } from './totals.js';

export const TRAFFIC_COUNTS = [
  'passed',
  'refused',
  'queued',
  'errors',
  'completed',
  'dryRunRefused',
  'responseMsSum',
] as const;

/** What happened in some span of time. Spans, resources and instances add up, percentiles included. */
export interface Traffic extends Record<(typeof TRAFFIC_COUNTS)[number], number> {
  /** One count for each of `RESPONSE_BOUNDS_MS`, without the zeros at the end. */
  responseCounts: number[];
}

/** All are null when no call has ended. */
export interface ResponseTimes {
  readonly meanMs: number | null;
  readonly p50Ms: number | null;
  readonly p99Ms: number | null;
}

export function noTraffic(): Traffic {
  return {
    passed: 0,
    refused: 0,
    queued: 0,
    errors: 0,
    completed: 0,
    dryRunRefused: 0,
    responseMsSum: 0,
    responseCounts: [],
  };
}

export function addTraffic(sum: Traffic, more: Traffic): Traffic {
  for (const count of TRAFFIC_COUNTS) sum[count] += more[count];
  more.responseCounts.forEach((count, bucket) => {
    sum.responseCounts[bucket] = (sum.responseCounts[bucket] ?? 0) + count;
  });
  return sum;
}

export function refusedOf({ refused }: Totals): number {
  return refused.flow + refused.param + refused.degrade + refused.authority + refused.system;
}

/** The mean is exact. A percentile is interpolated within its bucket. */
export function responseTimes({ responseMsSum, responseCounts }: Traffic): ResponseTimes {
  const timed = responseCounts.reduce((sum, count) => sum + count, 0);
  if (timed === 0) return { meanMs: null, p50Ms: null, p99Ms: null };
  return {
    meanMs: responseMsSum / timed,
    p50Ms: timeAtRank(responseCounts, timed * 0.5),
    p99Ms: timeAtRank(responseCounts, timed * 0.99),
  };
}

function timeAtRank(counts: readonly number[], rank: number): number {
  let bucket = 0;
  while (bucket < counts.length - 1 && rank > counts[bucket]!) rank -= counts[bucket++]!;
  const lower = RESPONSE_BOUNDS_MS[bucket - 1] ?? 0;
  const upper = RESPONSE_BOUNDS_MS[bucket] ?? lower;
  return lower + ((upper - lower) * rank) / counts[bucket]!;
}
