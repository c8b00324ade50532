import type { Parts } from './parts.js';
import type { Reply } from './scripts.js';
import type { Claim, Denial, Ticket } from './ticket.js';

/** Redis serves no one else during a script, and Node can write the next batch while Redis reads this one. */
const MOST_COUNTERS = 50;
const MOST_ITEMS = 1000;

const [PLAIN, PRIORITIZED, PEEK] = [0, 1, 2];
const [NO_RETRY, NOT_REFUSING] = [-1, -2];

/** A passed call's wait in microseconds, and its claims' receipts. */
type Turn = readonly [waitMicros: number | string, ...receipts: string[]];

export type Refund = readonly [ticket: Ticket, claim: Claim];

/** Calls in a row that ask the same of the same counters. */
interface Run {
  readonly tickets: Ticket[];
  readonly manner: number;
  readonly counters: readonly number[];
}

/** One call of the `DECIDE` script: it writes the request, and hands out the reply. */
export class Batch {
  static readonly EMPTY = '[[],[],[],[],[]]';
  readonly refunds: Refund[] = [];
  /** By the rule's name in Redis, as two limits stand for one rule just after a reload, and then by key. */
  private readonly indexes = new Map<string, Map<string, number>>();
  private readonly counterKeys: string[] = [];
  private readonly pageKeys: string[] = [];
  private readonly recipes: string[] = [];
  /** For each counter, the number of its recipe. Lua counts from 1. */
  private readonly layout: number[] = [];
  private readonly renewals: (number | string)[] = [];
  private readonly refundFields: (number | string)[] = [];
  private readonly runs: Run[] = [];
  private items = 0;

  constructor(
    private readonly parts: Parts,
    /** The key prefix of one of the resources in it. */
    readonly home: string,
  ) {}

  get full(): boolean {
    return this.layout.length >= MOST_COUNTERS || this.items >= MOST_ITEMS;
  }

  renew(ticket: Ticket, claim: Claim): void {
    this.items++;
    this.renewals.push(this.indexOf(claim), ticket.lease);
  }

  refund(refund: Refund): void {
    const [{ call, grantedAt, startsAt, lease, ending }, claim] = refund;
    this.items++;
    this.refunds.push(refund);
    const receipt = claim.limit.leases ? lease : claim.receipt;
    this.refundFields.push(
      this.indexOf(claim),
      call.cost,
      grantedAt,
      receipt,
      ending === 'abandoned' ? startsAt : 0,
    );
  }

  ask(ticket: Ticket): void {
    this.items++;
    const manner = ticket.leavesNoTrace ? PEEK : ticket.call.options.prioritized ? PRIORITIZED : PLAIN;
    const last = this.runs[this.runs.length - 1];
    if (last?.manner === manner && areAlike(last.tickets[0]!, ticket)) last.tickets.push(ticket);
    else
      this.runs.push({
        tickets: [ticket],
        manner,
        counters: ticket.claims.map((claim) => this.indexOf(claim)),
      });
  }

  keys(): string[] {
    const keys = this.counterKeys.concat(this.pageKeys);
    if (this.refunds.length > 0) keys.push(`${this.home}#${this.parts.uniqueName()}`);
    return keys;
  }

  json(): string {
    const asks: (number | string)[] = [];
    for (const { tickets, manner, counters } of this.runs) {
      const { call, lease } = tickets[0]!;
      asks.push(tickets.length, call.cost, manner, lease || 0, counters.length);
      for (const counter of counters) asks.push(counter);
    }
    const rest = JSON.stringify([this.layout, this.renewals, this.refundFields, asks]);
    return `[[${this.recipes.join()}],${rest.slice(1)}`;
  }

  tickets(): Ticket[] {
    return this.runs.flatMap(({ tickets }) => tickets);
  }

  /** For each run: how many passed and their turns; then for each claim what remains, its reset, and its retry time if some did not pass. */
  settle(reply: Reply): void {
    const [micros] = reply;
    let at = 2;
    for (const { tickets, manner, counters } of this.runs) {
      const passed = reply[at++] as number;
      const turns = reply[at++] as (Turn | 0)[] | 0;
      const width = passed < tickets.length ? 3 : 2;
      for (let n = 0; n < tickets.length; n++) {
        const ticket = tickets[n]!;
        const { claims, call } = ticket;
        const spentSince = Math.max(passed - 1 - n, 0) * call.cost;
        for (let i = 0; i < claims.length; i++) {
          claims[i]!.remaining = Math.floor((reply[at + i * width] as number) + spentSince);
          claims[i]!.resetMs = (reply[at + i * width + 1] as number) / 1000;
        }
        if (n >= passed) ticket.refuse(denialsOf(ticket, reply, at, n === passed));
        else if (manner === PEEK) ticket.pass(0);
        else this.grant(ticket, micros, turns === 0 ? 0 : turns[n]);
      }
      at += counters.length * width;
    }
  }

  private grant(ticket: Ticket, micros: number, turn: Turn | 0 | undefined): void {
    ticket.grantedAt = ticket.startsAt = micros;
    if (typeof turn !== 'object') return ticket.pass(0);
    const [waitMicros, ...receipts] = turn;
    ticket.claims.forEach((claim, i) => (claim.receipt = receipts[i] ?? ''));
    ticket.startsAt += Number(waitMicros);
    if (ticket.startsAt === micros) return ticket.pass(0);
    const { scripts, clock, engine } = this.parts;
    const leftMs = scripts.localTime(ticket.startsAt) - clock.now();
    ticket.pass(leftMs > 0 ? engine.clock.now() - ticket.call.now + leftMs : 0);
  }

  private indexOf({ limit, key }: Claim): number {
    let byKey = this.indexes.get(limit.names.counters);
    if (byKey === undefined) this.indexes.set(limit.names.counters, (byKey = new Map<string, number>()));
    let index = byKey.get(key);
    if (index === undefined) {
      const { json, paged } = limit.recipeFor(key);
      index = this.layout.push(this.recipes.indexOf(json) + 1 || this.recipes.push(json));
      byKey.set(key, index);
      this.counterKeys.push(limit.names.counter(key));
      if (paged) this.pageKeys.push(limit.names.pagesOf(key));
    }
    return index;
  }
}

function denialsOf({ claims, call }: Ticket, reply: Reply, at: number, isNews: boolean): Denial[] {
  const denials: Denial[] = [];
  claims.forEach((claim, i) => {
    const retry = reply[at + i * 3 + 2] as number;
    if (retry === NOT_REFUSING) return;
    const retryMs = retry === NO_RETRY ? undefined : retry / 1000;
    if (isNews) claim.limit.noteRefusal(call, claim, retryMs, reply[0]);
    denials.push([claim, retryMs]);
  });
  return denials;
}

function areAlike(first: Ticket, next: Ticket): boolean {
  const { claims } = next;
  if (next.lease !== '' || first.call.cost !== next.call.cost || first.claims.length !== claims.length)
    return false;
  for (let i = 0; i < claims.length; i++) {
    const model = first.claims[i]!;
    if (model.limit !== claims[i]!.limit || model.key !== claims[i]!.key) return false;
  }
  return true;
}
