import type { Resource } from '../resource.js';
import type { Sentinel } from '../sentinel.js';
import type { Wait } from '../time/clock.js';
import { Frame } from './frame.js';
import type { Totals } from './totals.js';
import { addTraffic, noTraffic, refusedOf, TRAFFIC_COUNTS, type Traffic } from './traffic.js';

export const HISTORY_SECONDS = 300;
/** Further resources that are active in one second count only in that second's total. */
export const MOST_ACTIVE_RESOURCES = 5000;

export interface Second extends Traffic {
  /** When the second began: a multiple of 1000. */
  readonly atMs: number;
}

interface Sample {
  readonly atMs: number;
  readonly total: Traffic;
  readonly frame: Frame;
}

/**
 * The last five minutes, second by second, sampled from each resource's totals. An idle resource takes no room.
 * When a stalled event loop makes a sample late, its calls are spread over the seconds missed, so counts can have
 * a fraction.
 */
export class History {
  private readonly samples: Sample[] = [];
  private readonly counted = new WeakMap<Resource, Traffic>();
  private readonly stopObserving: () => void;
  private sampledToMs: number;
  private next: Wait;

  constructor(private readonly sentinel: Sentinel) {
    // Response times are recorded only while there is an observer.
    this.stopObserving = sentinel.observe({});
    for (const resource of sentinel.resources()) this.takeNews(resource);
    this.sampledToMs = this.wholeSecond();
    this.next = this.schedule();
  }

  /** Each second that began at `fromMs` or later, oldest first: of one resource, or of all together. */
  series(resource: string | undefined, fromMs = 0): Second[] {
    return this.since(fromMs).map(({ atMs, total, frame }) => {
      if (resource === undefined) return { atMs, ...addTraffic(noTraffic(), total) };
      const position = frame.resources.indexOf(resource);
      return { atMs, ...(position === -1 ? noTraffic() : frame.at(position)) };
    });
  }

  /** Each active resource in each second that began from `fromMs` to `toMs`, both included. Oldest first. */
  *each(fromMs: number, toMs = Infinity): Generator<[resource: string, atMs: number, traffic: Traffic]> {
    for (const { atMs, frame } of this.since(fromMs)) {
      if (atMs > toMs) return;
      for (let i = 0; i < frame.resources.length; i++) yield [frame.resources[i]!, atMs, frame.at(i)];
    }
  }

  /** Each active resource's traffic in the last `seconds`, added up, and how many seconds of them are on record. */
  recent(seconds: number): { seconds: number; resources: Map<string, Traffic> } {
    const fromMs = this.sampledToMs - seconds * 1000;
    const resources = new Map<string, Traffic>();
    for (const [resource, , traffic] of this.each(fromMs)) {
      const sum = resources.get(resource);
      if (sum) addTraffic(sum, traffic);
      else resources.set(resource, traffic);
    }
    return { seconds: this.since(fromMs).length, resources };
  }

  close(): void {
    this.next.cancel();
    this.stopObserving();
  }

  private since(fromMs: number): Sample[] {
    return this.samples.filter(({ atMs }) => atMs >= fromMs);
  }

  private wholeSecond(): number {
    return Math.floor(this.sentinel.clock.now() / 1000) * 1000;
  }

  private schedule(): Wait {
    return this.sentinel.clock.schedule(this.sampledToMs + 1000, () => this.sample(), { background: true });
  }

  private sample(): void {
    const endMs = this.wholeSecond();
    const seconds = (endMs - this.sampledToMs) / 1000;
    const total = noTraffic();
    const active = new Map<string, Traffic>();
    for (const resource of this.sentinel.resources()) {
      const news = this.takeNews(resource);
      if (news === undefined) continue;
      if (seconds > 1) divide(news, seconds);
      addTraffic(total, news);
      if (active.size < MOST_ACTIVE_RESOURCES) active.set(resource.name, news);
    }
    const frame = new Frame(active);
    for (let ago = Math.min(seconds, HISTORY_SECONDS); ago > 0; ago--) {
      this.samples.push({ atMs: endMs - ago * 1000, total, frame });
    }
    this.samples.splice(0, this.samples.length - HISTORY_SECONDS);
    this.sampledToMs = endMs;
    this.next = this.schedule();
  }

  /** What a resource has done since it was last asked, if anything. */
  private takeNews(resource: Resource): Traffic | undefined {
    const { totals } = resource;
    const counted = this.counted.get(resource) ?? NOTHING;
    const refused = refusedOf(totals);
    const isIdle =
      totals.passed === counted.passed &&
      totals.completed === counted.completed &&
      totals.dryRunRefused === counted.dryRunRefused &&
      refused === counted.refused;
    if (isIdle) return undefined;
    const news = difference(totals, refused, counted);
    this.counted.set(resource, addTraffic(counted === NOTHING ? noTraffic() : counted, news));
    return news;
  }
}

const NOTHING = Object.freeze(noTraffic());

function difference(totals: Totals, refused: number, counted: Traffic): Traffic {
  const responseCounts = (totals.responseCounts ?? []).map(
    (count, bucket) => count - (counted.responseCounts[bucket] ?? 0),
  );
  while (responseCounts.at(-1) === 0) responseCounts.pop();
  return {
    passed: totals.passed - counted.passed,
    refused: refused - counted.refused,
    queued: totals.queued - counted.queued,
    errors: totals.errors - counted.errors,
    completed: totals.completed - counted.completed,
    dryRunRefused: totals.dryRunRefused - counted.dryRunRefused,
    responseMsSum: totals.responseMsSum - counted.responseMsSum,
    responseCounts,
  };
}

function divide(traffic: Traffic, by: number): void {
  for (const count of TRAFFIC_COUNTS) traffic[count] /= by;
  traffic.responseCounts = traffic.responseCounts.map((count) => count / by);
}
