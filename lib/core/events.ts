import { Subject } from 'rxjs';
import { Observers } from './observers.js';
import type { Block, Refusal } from './refusal.js';
import type { Rule } from './rules/schemas.js';

export type BreakerState = 'closed' | 'open' | 'half-open';

export interface BlockEvent extends Block {
  readonly type: 'block';
  readonly origin: string | undefined;
  /** The call was let through all the same. */
  readonly dryRun: boolean;
}

export interface BreakerEvent {
  readonly type: 'breaker';
  readonly resource: string;
  readonly rule: Rule<'degrade'>;
  readonly from: BreakerState;
  readonly to: BreakerState;
}

export interface RulesEvent {
  readonly type: 'rules';
  /** The name of the layer that changed. */
  readonly layer: string;
}

/** Something works, but probably not as its author meant. */
export interface WarningEvent {
  readonly type: 'warning';
  readonly message: string;
}

/** A rule source or the cluster store has failed, or works again. */
export interface HealthEvent {
  readonly type: 'fault' | 'recovery';
  readonly source: string;
  readonly message: string;
  readonly error?: unknown;
}

export type Notice = BreakerEvent | RulesEvent | WarningEvent | HealthEvent;
export type SentinelEvent = BlockEvent | Notice;

const MOST_WARNINGS = 1000;

/** Everything that the engine tells the outside. */
export class Reporter {
  readonly events = new Subject<SentinelEvent>();
  /** The events other than blocks. A block event is built only if `events` has a subscriber. */
  readonly notices = new Subject<Notice>();
  observers = new Observers();
  private readonly warned = new Set<string>();

  notify(notice: Notice): void {
    this.notices.next(notice);
    this.events.next(notice);
  }

  block({ kind, resource, rule, retryAfterMs, call }: Refusal, dryRun: boolean): void {
    this.events.next({
      type: 'block',
      kind,
      resource,
      rule,
      retryAfterMs,
      origin: call.options.origin,
      dryRun,
    });
  }

  warnOnce(message: string): void {
    if (this.warned.has(message) || this.warned.size >= MOST_WARNINGS) return;
    this.warned.add(message);
    this.notify({ type: 'warning', message });
  }
}
