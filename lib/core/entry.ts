import { REFUSE, type Answer, type Call, type CallOptions, type Hold, type Outcome } from './call.js';
import type { Check } from './check.js';
import type { Confirmation } from './cluster/cluster.js';
import type { Engine } from './engine.js';
import { Refusal } from './refusal.js';
import type { Resource } from './resource.js';
import { OFF_ROSTER } from './roster.js';
import { quote } from './rules/problems.js';
import type { Meter } from './statistics/meter.js';

export interface DropListener {
  dropped(refusal: Refusal): void;
}

const NO_HOLDS: readonly Hold[] = [];

/**
 * One call, from its checks to its exit: checking, then waiting (if it must), running and ended.
 *
 * When `running` is false, await `confirmation` if there is one, wait until `startsAt`, and call `start()`.
 */
export class Entry implements Call {
  readonly cost: number;
  readonly inbound: boolean;
  /** The longest wait that any check asked for. */
  waitMs = 0;
  /** Set if a cluster store must agree too. Its answer may raise `waitMs`. */
  confirmation: Confirmation | undefined = undefined;
  /** @internal Left by the last check that refused. */
  retryAfterMs: number | undefined = undefined;
  /** @internal */
  borrowedAt: number | undefined = undefined;
  /** @internal */
  holds = NO_HOLDS;
  /** @internal Among the calls that wait. */
  place = OFF_ROSTER;
  private phase: 'checking' | 'waiting' | 'running' | 'ended' = 'checking';
  private startedAt: number | undefined = undefined;
  private respondedAt: number | undefined = undefined;
  /** Whichever came first: who listens for a drop, or the drop. */
  private dropping: DropListener | Refusal | undefined = undefined;

  constructor(
    private readonly engine: Engine,
    /** @internal */ readonly target: Resource,
    readonly resource: string,
    readonly options: CallOptions,
    readonly now: number,
  ) {
    this.cost = options.cost === undefined ? 1 : checkedCost(options.cost);
    this.inbound = options.inbound === true;
  }

  get admitted(): true {
    return true;
  }

  get running(): boolean {
    return this.phase === 'running';
  }

  get startsAt(): number {
    return this.now + this.waitMs;
  }

  get countedAt(): number {
    return this.borrowedAt ?? this.now;
  }

  /** The clock is read only if something asks, as that costs as much as the rest of an exit. */
  get responseMs(): number {
    this.respondedAt ??= this.engine.clock.now();
    return this.respondedAt - (this.startedAt ?? this.now);
  }

  refuse(retryAfterMs?: number): Answer {
    // An epoch time resolves a quarter of a microsecond. Rounding must not make a retry on time come too soon.
    const roundsDown = retryAfterMs !== undefined && this.now + retryAfterMs - this.now < retryAfterMs;
    this.retryAfterMs = roundsDown ? retryAfterMs + 0.001 : retryAfterMs;
    return REFUSE;
  }

  borrow(atMs: number): Answer {
    this.borrowedAt = Math.max(atMs, this.countedAt);
    return atMs - this.now;
  }

  hold(hold: Hold): void {
    // A first `push` would make room for seventeen.
    if (this.holds === NO_HOLDS) this.holds = [hold];
    else if (this.holds.length === 1) this.holds = [this.holds[0]!, hold];
    else (this.holds as Hold[]).push(hold);
  }

  /** @internal Every check has agreed: the call takes its slot and is charged. */
  commit(): void {
    this.charge(this.target.meter);
    if (this.inbound) this.charge(this.engine.inbound);
    if (this.holds !== NO_HOLDS) this.commitHolds();
    if (this.waitMs === 0 && this.confirmation === undefined) this.begin();
    else this.wait();
  }

  /** Ends the wait. Returns false, and the work must not run, if the call was dropped or cancelled meanwhile. */
  start(now: number = this.engine.clock.now()): boolean {
    if (this.phase === 'waiting') {
      this.engine.waiting.delete(this);
      if (this.waitMs > 0) this.target.totals.queued++;
      this.startedAt = now;
      this.begin();
    }
    return this.running;
  }

  /** Ends the response time while the call goes on. A `verdict` also settles the call as a breaker's probe. */
  respond(verdict?: Outcome): void {
    if (this.phase !== 'running') return;
    if (this.holds === NO_HOLDS && !this.engine.reporter.observers.any) return;
    this.respondedAt ??= this.engine.clock.now();
    if (verdict !== undefined) for (const hold of this.holds) hold.respond?.(this, verdict);
  }

  /** Gives the slot back. Only the first exit counts, and a call that had not started is refunded. */
  exit(outcome: Outcome = 'success'): void {
    if (this.phase === 'waiting') return this.abandon();
    if (this.phase !== 'running') return;
    this.release();
    const { totals } = this.target;
    totals.completed++;
    if (outcome === 'error') totals.errors++;
    if (this.engine.reporter.observers.any) totals.recordResponse(this.responseMs);
    if (this.holds !== NO_HOLDS) this.exitHolds(outcome);
  }

  /** Listens for this call being refused while it waits, as it is when the engine closes. It may have been already. */
  onDrop(listener: DropListener): void {
    if (this.dropping instanceof Refusal) listener.dropped(this.dropping);
    else this.dropping = listener;
  }

  /** @internal Refuses a waiting call, and tells whoever waits for it. */
  drop(by: Pick<Check, 'kind' | 'rule'>): void {
    if (this.phase !== 'waiting') return;
    const refusal = this.refusedBy(by, undefined);
    const listener = this.dropping as DropListener | undefined;
    this.dropping = refusal;
    listener?.dropped(refusal);
  }

  /** @internal Refuses a call that has not started, refunding it if it was committed. */
  refusedBy({ kind, rule }: Pick<Check, 'kind' | 'rule'>, retryAfterMs: number | undefined): Refusal {
    if (this.phase === 'waiting') this.abandon();
    const refusal = new Refusal(kind, rule, retryAfterMs, this);
    const { reporter } = this.engine;
    this.target.totals.refused[kind]++;
    if (reporter.observers.any) reporter.observers.decided(this, refusal);
    if (reporter.events.observed) reporter.block(refusal, false);
    return refusal;
  }

  /** @internal Reports the refusal that a dry-run rule holds back. */
  sparedBy({ kind, rule }: Pick<Check, 'kind' | 'rule'>, retryAfterMs: number | undefined): void {
    const { reporter } = this.engine;
    this.target.totals.dryRunRefused++;
    if (!reporter.observers.any && !reporter.events.observed) return;
    const refusal = new Refusal(kind, rule, retryAfterMs, this);
    reporter.observers.spared(refusal);
    if (reporter.events.observed) reporter.block(refusal, true);
  }

  private charge(meter: Meter): void {
    meter.inFlight++;
    meter.add(this.cost, this.countedAt, this.now, this.engine.second);
  }

  private wait(): void {
    this.phase = 'waiting';
    this.engine.waiting.add(this);
  }

  private begin(): void {
    this.phase = 'running';
    this.target.totals.passed++;
    if (this.holds !== NO_HOLDS) this.startHolds();
    const { observers } = this.engine.reporter;
    if (observers.any) observers.decided(this, undefined);
  }

  private commitHolds(): void {
    const { holds } = this;
    for (let i = 0; i < holds.length; i++) holds[i]!.commit?.(this);
  }

  private startHolds(): void {
    const { holds } = this;
    for (let i = 0; i < holds.length; i++) holds[i]!.start?.(this, this.startedAt ?? this.now);
  }

  private exitHolds(outcome: Outcome): void {
    const { holds } = this;
    for (let i = 0; i < holds.length; i++) holds[i]!.exit?.(this, outcome);
  }

  private abandon(): void {
    const { waiting, clock, second, inbound } = this.engine;
    const now = clock.now();
    waiting.delete(this);
    this.release();
    this.target.meter.remove(this.cost, this.countedAt, now, second);
    if (this.inbound) inbound.remove(this.cost, this.countedAt, now, second);
    for (const hold of this.holds) hold.abandon?.(this);
  }

  private release(): void {
    this.phase = 'ended';
    this.target.meter.inFlight--;
    if (this.inbound) this.engine.inbound.inFlight--;
  }
}

function checkedCost(cost: number): number {
  if (Number.isFinite(cost) && cost >= 0) return Math.min(cost, Number.MAX_SAFE_INTEGER);
  throw new RangeError(`cost must be a finite number of 0 or more, got ${quote(cost)}`);
}
