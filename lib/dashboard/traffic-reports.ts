import { isRoute } from '../core/rules/resource-names.js';
import type { Sentinel } from '../core/sentinel.js';
import type { History } from '../core/statistics/history.js';
import { addTraffic, noTraffic, responseTimes, type Traffic } from '../core/statistics/traffic.js';

// Every number here is rounded: the dashboard drops a line that has a fraction.

export interface MetricQuery {
  readonly startMs: number;
  readonly endMs: number | undefined;
  /** Applies only without `endMs`. */
  readonly maxLines: number | undefined;
  readonly resource: string | undefined;
}

type Node = { readonly resource: string; readonly oneMinuteTotal: number } & Record<string, string | number>;

const RESOURCE_TYPES = { common: 0, web: 1 };

/** A line for each resource and second: `time|resource|pass|block|success|exception|rt|occupied|concurrency|type`. */
export function metricLines(
  history: History,
  { startMs, endMs, maxLines = 6000, resource }: MetricQuery,
): string {
  const mostLines = endMs === undefined ? Math.min(maxLines, 12_000) : Infinity;
  const lines: string[] = [];
  let lastAtMs: number | undefined;
  for (const [name, atMs, traffic] of history.each(startMs - (startMs % 1000), endMs)) {
    // A second is given whole, as the caller goes on from the next.
    if (lines.length >= mostLines && atMs !== lastAtMs) break;
    const written = name.replace(/[|\r\n]/g, '_');
    if (resource !== undefined && resource !== name && resource !== written) continue;
    const counts = [traffic.passed, traffic.refused, traffic.completed, traffic.errors, meanMsOf(traffic)];
    const type = RESOURCE_TYPES[isRoute(name) ? 'web' : 'common'];
    lines.push(`${[atMs, written, ...counts.map(Math.round), 0, 0, type].join('|')}\n`);
    lastAtMs = atMs;
  }
  return lines.join('');
}

export function resourceNodes(sentinel: Sentinel, history: History): Node[] {
  return nodesOf(sentinel, history).resources;
}

/** The dashboard hides the root, and expects contexts below it and resources below those. */
export function nodeTree(sentinel: Sentinel, history: History): Node[] {
  const { all, resources } = nodesOf(sentinel, history);
  return [
    { ...all, id: 'root', resource: 'machine-root' },
    { ...all, id: 'context', parentId: 'root', resource: 'sentinel_default_context' },
    ...resources.map((node, position) => ({ ...node, id: String(position), parentId: 'context' })),
  ];
}

function nodesOf(sentinel: Sentinel, history: History): { all: Node; resources: Node[] } {
  const second = history.recent(1).resources;
  const minute = history.recent(60).resources;
  const timestamp = Math.floor(sentinel.clock.now());
  const nodeOf = (resource: string, threadNum: number, now = noTraffic(), lately = noTraffic()): Node => ({
    resource,
    timestamp,
    threadNum,
    passQps: Math.round(now.passed),
    blockQps: Math.round(now.refused),
    totalQps: Math.round(now.passed + now.refused),
    successQps: Math.round(now.completed),
    exceptionQps: Math.round(now.errors),
    averageRt: Math.round(meanMsOf(now)),
    oneMinutePass: Math.round(lately.passed),
    oneMinuteBlock: Math.round(lately.refused),
    oneMinuteException: Math.round(lately.errors),
    oneMinuteTotal: Math.round(lately.passed + lately.refused),
  });

  const resources = sentinel.resources();
  const inFlight = resources.reduce((sum, { meter }) => sum + meter.inFlight, 0);
  return {
    all: nodeOf('', inFlight, sumOf(second), sumOf(minute)),
    resources: resources.map(({ name, meter }) =>
      nodeOf(name, meter.inFlight, second.get(name), minute.get(name)),
    ),
  };
}

function sumOf(byResource: Map<string, Traffic>): Traffic {
  return [...byResource.values()].reduce(addTraffic, noTraffic());
}

function meanMsOf(traffic: Traffic): number {
  return responseTimes(traffic).meanMs ?? 0;
}
