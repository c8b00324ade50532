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

/** Field by field, as a loop over their names is several times slower and this runs for each resource each second. */
export function addTraffic(sum: Traffic, more: Traffic): Traffic {
  sum.passed += more.passed;
  sum.refused += more.refused;
  sum.queued += more.queued;
  sum.errors += more.errors;
  sum.completed += more.completed;
  sum.dryRunRefused += more.dryRunRefused;
  sum.responseMsSum += more.responseMsSum;
  const counts = sum.responseCounts;
  for (let bucket = 0; bucket < more.responseCounts.length; bucket++) {
    if (bucket < counts.length) counts[bucket]! += more.responseCounts[bucket]!;
    else counts.push(more.responseCounts[bucket]!);
  }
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
