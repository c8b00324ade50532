import type { Subscription } from 'rxjs';
import { z } from 'zod';
import type { BreakerState, Notice } from '../../core/events.js';
import { quote } from '../../core/rules/problems.js';
import type { Sentinel } from '../../core/sentinel.js';
import { Callers } from '../../core/statistics/callers.js';
import { History, type Second } from '../../core/statistics/history.js';
import type { Tally } from '../../core/statistics/tally-table.js';
import type { Traffic } from '../../core/statistics/traffic.js';
import type { InstanceStatus, PlainRule } from '../api-types.js';
import { plainRule } from '../edits/plain-rules.js';
import { Refusals } from './refusals.js';

/** Rates in the list of resources are averages over this long, so that a slow trickle does not flicker. */
const RECENT_SECONDS = 5;
/** Longer than a poll, so that calls are followed without a gap while the tree is open. */
const FOLLOW_CALLS_MS = 10_000;
const NOTICES_KEPT = 30;
const TALLIES_SENT = 200;
const TREE_CALLS_SENT = 2000;

const questionSchema = z.object({
  about: z.enum(['presence', 'status', 'resources', 'traffic', 'callers', 'tree', 'breakers']),
  resource: z.string().optional(),
  fromMs: z.number().optional(),
});

export type Question = z.output<typeof questionSchema>;

export interface LocalResource {
  name: string;
  inFlight: number;
  hasRules: boolean;
  breakers: BreakerState[];
  traffic: Traffic | undefined;
}

/** What this instance sees, in a form that can be sent as JSON and added to other instances' answers. */
export class LocalView {
  private readonly history: History;
  private readonly recent: Callers;
  private readonly refusals: Refusals;
  private readonly subscription: Subscription;
  private notices: InstanceStatus['notices'] = [];

  constructor(
    private readonly sentinel: Sentinel,
    private readonly instanceId: string,
  ) {
    this.history = new History(sentinel);
    this.recent = new Callers(sentinel);
    this.refusals = new Refusals(sentinel);
    this.subscription = sentinel.notices.subscribe((notice) => this.note(notice));
  }

  answer(asked: unknown): unknown {
    const question = questionSchema.parse(asked);
    return this[question.about](question);
  }

  presence(): true {
    return true;
  }

  /** Reading the signals has every inbound call timed for a while, so only the view that shows them asks. */
  status(): InstanceStatus {
    const { sentinel, instanceId: id, notices } = this;
    return { id, signals: sentinel.signals(), cluster: sentinel.cluster?.health().state ?? null, notices };
  }

  resources(): { seconds: number; resources: LocalResource[] } {
    const { seconds, resources: traffic } = this.history.recent(RECENT_SECONDS);
    const resources = this.sentinel.resources().map(({ name, meter, plan }) => ({
      name,
      inFlight: meter.inFlight,
      hasRules: plan.hasRules,
      breakers: plan.breakers.flatMap(({ rule, state }) => (rule.dryRun ? [] : state)),
      traffic: traffic.get(name),
    }));
    return { seconds, resources };
  }

  traffic({ resource, fromMs }: Question): Second[] {
    return this.history.series(resource, fromMs);
  }

  callers({ resource }: Question): Record<'origins' | 'keys' | 'refusals', Tally[]> {
    return {
      origins: this.recent.origins.list(TALLIES_SENT, resource),
      keys: this.recent.keys.list(TALLIES_SENT, resource),
      refusals: this.refusals.tallies.list(TALLIES_SENT, resource),
    };
  }

  tree(): Tally[] {
    this.recent.followCalls(FOLLOW_CALLS_MS);
    return this.recent.contexts.list(TREE_CALLS_SENT);
  }

  breakers({ resource: wanted }: Question): { resource: string; rule: PlainRule; state: BreakerState }[] {
    return this.sentinel
      .breakers()
      .filter(({ resource }) => wanted === undefined || resource === wanted)
      .map(({ resource, rule, state }) => ({ resource, rule: plainRule('degrade', rule), state }));
  }

  close(): void {
    this.history.close();
    this.recent.close();
    this.refusals.close();
    this.subscription.unsubscribe();
  }

  private note(notice: Notice): void {
    if (notice.type === 'rules') return;
    const message =
      notice.type === 'breaker'
        ? `The breaker of ${quote(notice.resource)} went from ${notice.from} to ${notice.to}.`
        : `${notice.type === 'warning' ? '' : `${notice.source}: `}${notice.message}`;
    // Each type has its own room, or a flapping breaker would push out a warning that is given only once.
    let kept = 0;
    const noted = { atMs: Math.floor(this.sentinel.clock.now()), type: notice.type, message };
    this.notices = [noted, ...this.notices].filter(
      ({ type }) => type !== notice.type || ++kept <= NOTICES_KEPT,
    );
  }
}
