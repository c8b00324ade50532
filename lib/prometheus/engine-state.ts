import type { Subscription } from 'rxjs';
import type { ClusterHealth } from '../core/cluster/cluster.js';
import type { Notice } from '../core/events.js';
import { RULE_KINDS, type RuleKind } from '../core/rules/schemas.js';
import type { Sentinel } from '../core/sentinel.js';
import type { Signals } from '../core/signals/signal-reader.js';
import { asLabel } from './resource-groups.js';

const MOST_SOURCES = 100;

export interface EngineReading {
  readonly ruleCounts: ReadonlyMap<RuleKind, number>;
  /** Each source that has ever had a fault, and whether it has one now. */
  readonly faulty: ReadonlyMap<string, boolean>;
  readonly waiting: number;
  readonly cluster: ClusterHealth | undefined;
  readonly signals: Signals | undefined;
}

/** What there is to tell about the engine as a whole. */
export class EngineState {
  private readonly faulty = new Map<string, boolean>();
  private readonly listening: Subscription;
  private ruleCounts: Map<RuleKind, number> | undefined;

  constructor(private readonly sentinel: Sentinel) {
    this.listening = sentinel.notices.subscribe((notice) => this.note(notice));
  }

  read(): EngineReading {
    const { sentinel, faulty } = this;
    const ruleCounts = (this.ruleCounts ??= this.countRules());
    const cluster = sentinel.cluster?.health();
    return {
      ruleCounts,
      faulty,
      waiting: sentinel.engine.waiting.size,
      cluster: cluster?.state === 'idle' ? undefined : cluster,
      // Measuring them adds to each call's cost, which is worth it only where a rule goes by them.
      signals: ruleCounts.get('system') ? sentinel.signals() : undefined,
    };
  }

  close(): void {
    this.listening.unsubscribe();
  }

  private countRules(): Map<RuleKind, number> {
    const rules = this.sentinel.getRules();
    return new Map(RULE_KINDS.map((kind) => [kind, rules[kind].length]));
  }

  private note(notice: Notice): void {
    if (notice.type === 'rules') this.ruleCounts = undefined;
    if (notice.type !== 'fault' && notice.type !== 'recovery') return;
    const source = asLabel(notice.source);
    if (this.faulty.has(source) || this.faulty.size < MOST_SOURCES)
      this.faulty.set(source, notice.type === 'fault');
  }
}
