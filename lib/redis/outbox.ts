import { OFF_ROSTER, Roster } from '../core/roster.js';
import { Batch, type Refund, type Run } from './batch.js';
import type { Claim } from './claim.js';
import type { Parts } from './parts.js';
import { Party } from './party.js';
import type { Watch } from './patience.js';
import { noAnswer } from './scripts.js';
import type { Ticket } from './ticket.js';

/** Making a connection takes several round trips, so the very first calls get at least this long. */
const FIRST_CALLS_WAIT_MS = 250;
/** This many runs leave before the turn ends, so that Redis works while the rest gather. It doubles each time. */
const EARLY_RUNS = 50;
const LONGEST_RUN = 1000;
/** The rest follow as Redis answers, so that no decision queues behind them all. */
const RENEWALS_AT_ONCE = 1000;

/** Gathers what one turn of the event loop has for Redis, and sends it in few batches. */
export class Outbox {
  /** The calls whose leases must be renewed. */
  readonly leaseholders = new Roster<Ticket>();
  private runs: Run[] = [];
  private refunds: Refund[] = [];
  private unrenewed: Ticket[] = [];
  private scheduled = false;
  private sendsEarlyAt = EARLY_RUNS;
  /** The last call travelled alone, so the next has probably no one to wait for. */
  private quiet = false;
  private awaitingConnection: Watch | undefined;
  private inFlight = 0;
  private onDrained: (() => void) | undefined;
  /** A script's keys must share a hash slot, so each resource needs its own batch. */
  private sharded: boolean;

  constructor(private readonly parts: Parts) {
    this.sharded = parts.connection.client.isCluster;
    parts.link.onChange(() => {
      if (this.awaitingConnection && parts.patience.end(this.awaitingConnection)) this.schedule();
    });
  }

  newLease(): number {
    return this.parts.uniqueNumber();
  }

  ask(ticket: Ticket): void {
    const { runs } = this;
    const last = runs.length > 0 ? runs[runs.length - 1] : undefined;
    if (last !== undefined && last.length < LONGEST_RUN && ticket.isLike(last[0]!)) {
      ticket.party = last[0]!.party!.join();
      last.push(ticket);
    } else {
      ticket.party = new Party().join();
      this.beginRun(ticket);
    }
  }

  refund(ticket: Ticket, claim: Claim): void {
    claim.limit.spent.forget(claim.key);
    if (this.parts.link.state !== 'up') return;
    this.refunds.push([ticket, claim]);
    this.schedule();
  }

  /** This also enters the calls that began during an outage, and those that Redis has lost. */
  renewLeases(): void {
    if (this.leaseholders.size === 0 || this.unrenewed.length > 0) return;
    this.unrenewed = this.leaseholders.list();
    this.schedule();
  }

  /** Resolves once nothing is left to send or to hear. */
  drained(): Promise<void> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      this.schedule();
    });
  }

  private beginRun(ticket: Ticket): void {
    if (this.runs.length >= this.sendsEarlyAt && this.parts.link.state === 'up') {
      this.sendsEarlyAt *= 2;
      this.sendAll();
    }
    this.runs.push([ticket]);
    const idle = this.inFlight === 0 && !this.scheduled && this.parts.link.state === 'up';
    if (this.quiet && idle && !ticket.rehearses) this.sendAll();
    else this.schedule();
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(this.flush);
  }

  private readonly flush = (): void => {
    this.scheduled = false;
    this.sendsEarlyAt = EARLY_RUNS;
    const { state } = this.parts.link;
    if (state === 'up') this.sendAll();
    else if (state === 'connecting' && this.onDrained === undefined) return this.awaitConnection();
    else {
      this.refunds = [];
      this.unrenewed = [];
      fallBack(this.runs.splice(0));
    }
    this.carryOn();
  };

  private awaitConnection(): void {
    const { link, patience, timeoutMs } = this.parts;
    const waitMs = Math.max(timeoutMs, FIRST_CALLS_WAIT_MS);
    this.awaitingConnection ??= patience.watch(waitMs, () => {
      link.fail(noAnswer(waitMs));
      this.schedule();
    });
  }

  private sendAll(): void {
    const { runs, refunds } = this;
    const batches: Batch[] = [];
    const byHome = this.sharded ? new Map<string, Batch>() : undefined;
    const batchFor = ({ limit: { names } }: Claim): Batch => {
      let batch = byHome ? byHome.get(names.home) : batches.at(-1);
      if (batch === undefined || batch.full) {
        batches.push((batch = new Batch(this.parts, names.home)));
        byHome?.set(names.home, batch);
      }
      return batch;
    };

    if (this.unrenewed.length > 0) {
      for (const ticket of this.unrenewed.splice(-RENEWALS_AT_ONCE)) {
        if (ticket.place === OFF_ROSTER) continue;
        for (const claim of ticket.claims) if (claim.limit.leases) batchFor(claim).renew(ticket, claim);
      }
    }
    for (const refund of refunds) batchFor(refund[1]).refund(refund);
    for (const run of runs) {
      const claim = run[0]!.claims[0]!;
      if (run.length > 1 && run.some(hasEnded)) for (const ticket of run) batchFor(claim).ask([ticket]);
      else batchFor(claim).ask(run);
    }
    if (runs.length > 0) this.quiet = runs.length === 1 && runs[0]!.length === 1 && this.inFlight === 0;
    this.runs = [];
    this.refunds = [];
    for (const batch of batches) this.send(batch);
  }

  private send(batch: Batch): void {
    const { sharded } = this;
    const answered = (reply: Buffer): void => {
      this.inFlight--;
      batch.settle(reply);
      this.carryOn();
    };
    const failed = (error: Error): void => {
      this.inFlight--;
      if (!sharded && error.message.includes('CROSSSLOT')) this.splitUp(batch);
      else this.giveUp(batch, error);
      this.carryOn();
    };
    this.inFlight++;
    this.parts.scripts.decide(batch.keys, batch.request(), answered, failed);
  }

  /** Hosted Redis often has shards behind one address, which shows only in this error. */
  private splitUp({ refunds, runs }: Batch): void {
    this.sharded = true;
    this.refunds.push(...refunds);
    this.runs.push(...runs);
    this.schedule();
  }

  private giveUp({ home, runs }: Batch, error: Error): void {
    const { link } = this.parts;
    link.troubledHome = home;
    link.fail(error);
    fallBack(runs);
  }

  private carryOn(): void {
    if (this.inFlight > 0 || this.scheduled) return;
    if (this.unrenewed.length > 0) this.schedule();
    else this.onDrained?.();
  }
}

function hasEnded(ticket: Ticket): boolean {
  return ticket.ending !== undefined;
}

function fallBack(runs: readonly Run[]): void {
  for (const run of runs) for (const ticket of run) ticket.fallBack();
}
