import { REFUSE, type Answer, type Call, type Hold, type Outcome } from '../core/call.js';
import type { Confirmation, ConfirmationListener } from '../core/cluster/cluster.js';
import type { Entry } from '../core/entry.js';
import type { Refusal } from '../core/refusal.js';
import { OFF_ROSTER } from '../core/roster.js';
import type { Outbox } from './outbox.js';
import type { SharedLimit } from './shared-limit.js';

/** A call's need of one shared counter. */
export class Claim {
  /** What Redis said was left after this call. */
  remaining: number | undefined = undefined;
  resetMs = 0;
  /** The receipt: where in its counter's time the call was put, and how much of it the call took. */
  time = 0;
  length = 0;

  constructor(
    readonly limit: SharedLimit,
    readonly key: string,
    /** The answer of this instance's share, which stands if Redis gives none. */
    readonly byShare: Answer,
    readonly shareRetryMs: number | undefined,
  ) {}
}

/** A claim that was refused, and how soon it could pass. */
export type Denial = readonly [claim: Claim, retryAfterMs: number | undefined];

/** One call's claims, from the question to Redis until what it took is given back. They pass together or not at all. */
export class Ticket implements Hold, Confirmation {
  claims: Claim[] = NO_CLAIMS;
  /** Names the call's place under concurrency limits. 0 if it has none. */
  lease = 0;
  /** When it was to start, by Redis's clock. 0 unless Redis has charged it. */
  startsAt = 0;
  /** Redis was asked for its answer only. */
  peeks = false;
  ending: Outcome | 'abandoned' | undefined = undefined;
  /** Among the leaseholders. */
  place = OFF_ROSTER;
  private answered = false;
  private refusal: Refusal | undefined = undefined;
  private listener: ConfirmationListener | undefined = undefined;
  private promise: Promise<Refusal | undefined> | undefined = undefined;

  private constructor(
    readonly call: Entry,
    private readonly outbox: Outbox,
    private readonly rehearses: boolean,
    /** It holds nothing in Redis yet. */
    private open: boolean,
  ) {}

  static issue(call: Entry, outbox: Outbox, rehearses: boolean, asks: boolean): Ticket {
    const ticket = new Ticket(call, outbox, rehearses, asks);
    call.hold(ticket);
    return ticket;
  }

  /** The ticket for a call's rules that are not dry runs. */
  static of({ holds }: Entry): Ticket | undefined {
    for (let i = 0; i < holds.length; i++) {
      const hold = holds[i];
      if (hold instanceof Ticket && !hold.rehearses) return hold;
    }
    return undefined;
  }

  /** It ended before Redis was asked, and would give back all that it took. */
  get leavesNoTrace(): boolean {
    return this.ending !== undefined && this.claims.every((claim) => this.returns(claim));
  }

  /** Whether the two can be asked for as one. */
  isLike(other: Ticket): boolean {
    const { call, claims } = this;
    if (this.lease !== 0 || call.cost !== other.call.cost || claims.length !== other.claims.length)
      return false;
    for (let i = 0; i < claims.length; i++) {
      const { limit, key } = other.claims[i]!;
      if (limit !== claims[i]!.limit || key !== claims[i]!.key) return false;
    }
    return !call.options.prioritized === !other.call.options.prioritized;
  }

  add(claim: Claim): void {
    if (this.claims === NO_CLAIMS) this.claims = [claim];
    else this.claims.push(claim);
    if (claim.limit.leases) this.lease ||= this.outbox.newLease();
  }

  tell(listener: ConfirmationListener): void {
    if (this.answered) listener.confirmed(this.refusal);
    else this.listener = listener;
  }

  then<Passed, Failed>(
    onAnswer?: ((refusal: Refusal | undefined) => Passed | PromiseLike<Passed>) | null,
    onError?: ((error: unknown) => Failed | PromiseLike<Failed>) | null,
  ): Promise<Passed | Failed> {
    this.promise ??= new Promise((confirmed) => this.tell({ confirmed }));
    return this.promise.then(onAnswer, onError);
  }

  commit(): void {
    if (!this.open) return this.settle();
    if (this.rehearses) return;
    this.call.confirmation = this;
    this.outbox.ask(this);
  }

  /** A dry run asks only now, so that it counts no call that a real rule went on to refuse. */
  start(): void {
    if (this.rehearses && this.open) this.outbox.ask(this);
  }

  exit(_call: Call, outcome: Outcome): void {
    this.end(outcome);
  }

  abandon(): void {
    this.end('abandoned');
  }

  /** `waitMs` counts from the call's arrival. */
  pass(waitMs: number, startsAt = 0): void {
    const { call, claims } = this;
    this.startsAt = startsAt;
    if (!this.rehearses && waitMs > call.waitMs) call.waitMs = waitMs;
    for (let i = 0; i < claims.length; i++) claims[i]!.limit.notePass(call, claims[i]!.key);
    this.settle();
    this.answer();
  }

  /** The first denial names the rule, and the caller is told the latest time. */
  refuse(denials: readonly Denial[]): void {
    const { call } = this;
    const [{ limit, key }, firstRetryMs] = denials[0]!;
    const retryAfterMs =
      firstRetryMs === undefined ? undefined : Math.max(...denials.map(([, retryMs]) => retryMs ?? 0));
    limit.report(call, key, true);
    if (this.rehearses) call.sparedBy(limit, retryAfterMs);
    else if (this.ending === undefined) this.refusal = call.refusedBy(limit, retryAfterMs);
    this.answer();
  }

  /** Redis gave no answer. */
  fallBack(): void {
    const refused = this.claims.filter(({ byShare }) => byShare === REFUSE);
    if (refused.length > 0) this.refuse(refused.map((claim) => [claim, claim.shareRetryMs]));
    else this.pass(Math.max(...this.claims.map(({ byShare }) => byShare)));
  }

  private answer(): void {
    this.answered = true;
    this.listener?.confirmed(this.refusal);
  }

  private settle(): void {
    this.open = false;
    if (this.ending !== undefined) this.giveBack();
    else if (this.lease !== 0) this.outbox.leaseholders.add(this);
  }

  private end(ending: Outcome | 'abandoned'): void {
    this.ending = ending;
    if (!this.open) this.giveBack();
  }

  private giveBack(): void {
    const { claims, outbox } = this;
    outbox.leaseholders.delete(this);
    for (let i = 0; i < claims.length; i++) {
      const claim = claims[i]!;
      // A lease that Redis did not grant may have been entered since, by a renewal.
      if (this.returns(claim) && (this.startsAt > 0 || claim.limit.leases)) outbox.refund(this, claim);
    }
  }

  private returns({ limit }: Claim): boolean {
    return limit.leases || this.ending === 'abandoned' || (limit.refundsSuccess && this.ending === 'success');
  }
}

const NO_CLAIMS: Claim[] = [];
