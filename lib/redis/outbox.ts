import { Batch, type Refund } from './batch.js';
import type { Parts } from './parts.js';
import type { Watch } from './patience.js';
import { noAnswer } from './scripts.js';
import type { Claim, Ticket } from './ticket.js';

/** Making a connection takes several round trips, so the very first calls get at least this long. */
const FIRST_CALLS_WAIT_MS = 250;

/** Gathers what one turn of the event loop has for Redis, and sends it in as few batches as it can. */
export class Outbox {
  /** The calls whose leases must be renewed. */
  readonly leaseholders = new Set<Ticket>();
  private asks: Ticket[] = [];
  private refunds: Refund[] = [];
  private renewing = false;
  private scheduled = false;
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

  newLease(): string {
    return this.parts.uniqueName();
  }

  ask(ticket: Ticket): void {
    this.asks.push(ticket);
    this.schedule();
  }

  refund(ticket: Ticket, claim: Claim): void {
    claim.limit.spent.forget(claim.key);
    if (this.parts.link.state !== 'up') return;
    this.refunds.push([ticket, claim]);
    this.schedule();
  }

  /** This also enters the calls that began during an outage, and those that Redis has lost. */
  renewLeases(): void {
    if (this.leaseholders.size === 0) return;
    this.renewing = true;
    this.schedule();
  }

  /** Resolves once nothing is left to send or to hear. */
  drained(): Promise<void> {
    return new Promise((resolve) => {
      this.onDrained = resolve;
      this.schedule();
    });
  }

  private schedule(): void {
    if (this.scheduled) return;
    this.scheduled = true;
    setImmediate(this.flush);
  }

  private readonly flush = (): void => {
    this.scheduled = false;
    const { link } = this.parts;
    if (link.state === 'connecting' && this.onDrained === undefined) return this.awaitConnection();
    const { asks, refunds, renewing } = this;
    this.asks = [];
    this.refunds = [];
    this.renewing = false;
    if (link.state === 'up') this.sendAll(renewing, refunds, asks);
    else for (const ticket of asks) ticket.fallBack();
    this.noteIfDrained();
  };

  private awaitConnection(): void {
    const { link, patience, timeoutMs } = this.parts;
    const waitMs = Math.max(timeoutMs, FIRST_CALLS_WAIT_MS);
    this.awaitingConnection ??= patience.watch(waitMs, () => {
      link.fail(noAnswer(waitMs));
      this.schedule();
    });
  }

  private sendAll(renewing: boolean, refunds: readonly Refund[], asks: readonly Ticket[]): void {
    const open = new Map<string, Batch>();
    let batch: Batch | undefined;
    const batchFor = ({ limit: { names } }: Claim): Batch => {
      if (batch?.home === names.home && !batch.full) return batch;
      const shard = this.sharded ? names.home : '';
      batch = open.get(shard);
      if (batch?.full) this.send(batch);
      if (batch === undefined || batch.full) open.set(shard, (batch = new Batch(this.parts, names.home)));
      return batch;
    };

    for (const ticket of renewing ? this.leaseholders : []) {
      for (const claim of ticket.claims) if (claim.limit.leases) batchFor(claim).renew(ticket, claim);
    }
    for (const refund of refunds) batchFor(refund[1]).refund(refund);
    for (const ticket of asks) batchFor(ticket.claims[0]!).ask(ticket);
    for (const each of open.values()) this.send(each);
  }

  private send(batch: Batch): void {
    const { sharded } = this;
    this.inFlight++;
    this.parts.scripts.decide({
      keys: batch.keys(),
      json: batch.json(),
      answered: (reply) => {
        this.inFlight--;
        batch.settle(reply);
        this.noteIfDrained();
      },
      failed: (error) => {
        this.inFlight--;
        if (!sharded && error.message.includes('CROSSSLOT')) this.splitUp(batch);
        else this.giveUp(batch, error);
        this.noteIfDrained();
      },
    });
  }

  /** Hosted Redis often has shards behind one address, which shows only in this error. */
  private splitUp(batch: Batch): void {
    this.sharded = true;
    this.refunds.push(...batch.refunds);
    for (const ticket of batch.tickets()) this.asks.push(ticket);
    this.schedule();
  }

  private giveUp(batch: Batch, error: Error): void {
    const { link } = this.parts;
    link.troubledKey = batch.home;
    link.fail(error);
    for (const ticket of batch.tickets()) ticket.fallBack();
  }

  private noteIfDrained(): void {
    if (this.inFlight === 0 && !this.scheduled) this.onDrained?.();
  }
}
