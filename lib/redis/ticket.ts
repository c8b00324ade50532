import { REFUSE, type Call, type Hold, type Outcome } from '../core/call.js';
import type { Confirmation } from '../core/cluster/cluster.js';
import type { Entry } from '../core/entry.js';
import type { Refusal } from '../core/refusal.js';
import { OFF_ROSTER } from '../core/roster.js';
import type { Claim, Denial } from './claim.js';
import type { Outbox } from './outbox.js';
import { Party } from './party.js';
import type { SharedLimit } from './shared-limit.js';

/** One call's claims, from the question to Redis until what it took is given back. They pass together or not at all. */
export class Ticket implements Hold, Confirmation {
  /** Names the call's place under concurrency limits. 0 if it has none. */
  lease = 0;
  /** When it was to start, by Redis's clock. 0 unless Redis has charged it. */
  startsAt = 0;
  answeredAt: number | undefined = undefined;
  /** Redis was asked for its answer only. */
  peeks = false;
  ending: Outcome | 'abandoned' | undefined = undefined;
  /** Among the leaseholders. */
  place = OFF_ROSTER;
  /** The calls that it travels with. */
  party: Party | undefined = undefined;
  refusal: Refusal | undefined = undefined;
  private answered = false;
  /** For `then`, which must not wait for the rest of the party. */
  private own: Party | undefined = undefined;

  private constructor(
    readonly call: Entry,
    readonly claims: Claim[],
    private readonly outbox: Outbox,
    /** A dry run: the call does not wait for the answer. */
    readonly rehearses: boolean,
    /** It holds nothing in Redis yet. */
    private open: boolean,
  ) {}

  /** Adds a claim to the call's ticket. A dry-run rule gets a ticket to itself, as it must sway no other rule. */
  static file(claim: Claim, call: Entry, outbox: Outbox, asks: boolean): void {
    const { rehearses, leases } = claim.limit;
    let ticket = Ticket.of(call, claim.limit);
    if (ticket === undefined) {
      ticket = new Ticket(call, [claim], outbox, rehearses, asks);
      call.hold(ticket);
    } else {
      ticket.claims.push(claim);
    }
    if (leases) ticket.lease ||= outbox.newLease();
  }

  /** The ticket on which a call's claims under this limit go. */
  static of({ holds }: Entry, limit: SharedLimit): Ticket | undefined {
    for (let i = 0; i < holds.length; i++) {
      const hold = holds[i];
      if (!(hold instanceof Ticket)) continue;
      const other = hold.claims[0]!.limit;
      if (other === limit || !(other.rule.dryRun || limit.rule.dryRun)) return hold;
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

  whenAnswered(): Promise<void> {
    return this.inParty ? this.party!.answered : Promise.resolve();
  }

  then<Passed, Failed>(
    onAnswer?: ((refusal: Refusal | undefined) => Passed | PromiseLike<Passed>) | null,
    onError?: ((error: unknown) => Failed | PromiseLike<Failed>) | null,
  ): Promise<Passed | Failed> {
    const answered = this.answered ? Promise.resolve() : (this.own ??= new Party().join()).answered;
    return answered.then(() => this.refusal).then(onAnswer, onError);
  }

  forgo(): Refusal | undefined {
    this.fallBack();
    return this.refusal;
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
    if (this.inParty) this.party!.leave();
    this.end('abandoned');
  }

  /** `waitMs` counts from the call's arrival. */
  pass(waitMs: number, startsAt = 0): void {
    const { call, claims } = this;
    this.startsAt = startsAt;
    // The call did not wait for this answer, and may have ended since.
    if (this.answered) return this.settle();
    if (!this.rehearses && waitMs > call.waitMs) call.waitMs = waitMs;
    for (let i = 0; i < claims.length; i++) claims[i]!.limit.notePass(call, claims[i]!.key);
    this.settle();
    this.answer();
  }

  /** The first denial names the rule, and the caller is told the latest time. */
  refuse(denials: readonly Denial[]): void {
    if (this.answered) return;
    const { call } = this;
    const [{ limit, key }] = denials[0]!;
    const latest = Math.max(...denials.map(([, retryMs]) => retryMs ?? Infinity));
    const retryAfterMs = latest === Infinity ? undefined : latest;
    limit.report(call, key, true);
    if (this.rehearses) call.sparedBy(limit, retryAfterMs);
    else if (this.ending === undefined) this.refusal = call.refusedBy(limit, retryAfterMs);
    this.answer();
  }

  /** Redis gave no answer. */
  fallBack(): void {
    if (this.answered) return;
    const refused = this.claims.filter(({ byShare }) => byShare === REFUSE);
    if (refused.length > 0) this.refuse(refused.map((claim) => [claim, claim.shareRetryMs]));
    else this.pass(Math.max(...this.claims.map(({ byShare }) => byShare)));
  }

  private answer(): void {
    if (this.inParty) this.party!.leave();
    this.answered = true;
    this.own?.leave();
  }

  /** An abandoned call leaves early, so that closing refuses a whole party without waiting for Redis. */
  private get inParty(): boolean {
    return this.party !== undefined && !this.answered && this.ending !== 'abandoned';
  }

  private settle(): void {
    this.open = false;
    if (this.ending !== undefined) this.giveBack();
    else if (this.lease !== 0 && this.place === OFF_ROSTER) this.outbox.leaseholders.add(this);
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
