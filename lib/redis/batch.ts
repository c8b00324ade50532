import { Buffer } from 'node:buffer';
import type { Claim, Denial } from './claim.js';
import { Action, DOUBLE, NO_RETRY, NOT_REFUSING, RECIPE_FIELDS } from './lua/wire.js';
import type { Parts } from './parts.js';
import type { Recipe } from './recipe.js';
import type { Ticket } from './ticket.js';

/** Redis serves no one else during a script. */
const MOST_WORK = 1000;
const HEADER = 2;

/** Calls in a row that ask the same of the same counters. */
export type Run = Ticket[];
export type Refund = readonly [ticket: Ticket, claim: Claim];

/** One call of the script: it writes the request, and hands out the reply. See `lua/wire.ts`. */
export class Batch {
  readonly keys: string[] = [];
  readonly runs: Run[] = [];
  readonly refunds: Refund[] = [];
  private readonly recipes: Recipe[] = [];
  private readonly steps: number[] = [];
  private mark: string | undefined = undefined;
  private calls = 0;

  constructor(
    private readonly parts: Parts,
    /** The key prefix of one of the resources in it. */
    readonly home: string,
  ) {}

  get full(): boolean {
    return this.keys.length + this.calls >= MOST_WORK;
  }

  renew({ lease }: Ticket, claim: Claim): void {
    this.steps.push(Action.renew, 1, 0, lease, 1, this.place(claim));
  }

  refund(refund: Refund): void {
    const [{ call, startsAt, lease, ending }, claim] = refund;
    const missedStart = ending === 'abandoned' ? startsAt : 0;
    this.refunds.push(refund);
    this.keys.push((this.mark ??= `${this.home}#${this.parts.uniqueNumber()}`));
    this.steps.push(
      Action.refund,
      1,
      call.cost,
      lease,
      1,
      this.place(claim),
      claim.time,
      claim.length,
      missedStart,
    );
  }

  ask(run: Run): void {
    const first = run[0]!;
    const { call, claims, lease } = first;
    this.runs.push(run);
    this.calls += run.length;
    this.steps.push(actionFor(first), run.length, call.cost, lease, claims.length);
    for (let i = 0; i < claims.length; i++) this.steps.push(this.place(claims[i]!));
  }

  /** With room for the deadline at its start. */
  request(): Buffer {
    const { recipes, steps } = this;
    const stepsAt = recipeAt(recipes.length);
    const request = Buffer.allocUnsafe(stepsAt - 1 + steps.length * DOUBLE);
    request.writeDoubleLE(stepsAt, DOUBLE);
    for (let i = 0; i < recipes.length; i++) request.set(recipes[i]!.bytes, recipeAt(i) - 1);
    for (let i = 0, at = stepsAt - 1; i < steps.length; i++) at = request.writeDoubleLE(steps[i]!, at);
    return request;
  }

  settle(reply: Buffer): void {
    const now = numberIn(reply, 0);
    const answeredAt = this.parts.engine.clock.now();
    let at = HEADER;
    for (const run of this.runs) {
      const width = run[0]!.claims.length;
      const passed = numberIn(reply, at);
      const turns = numberIn(reply, at + 1);
      const turnWidth = 1 + 2 * width;
      const readings = at + 2 + turns * turnWidth;
      const { cost } = run[0]!.call;
      const spentAfter = (n: number): number => Math.max(passed - 1 - n, 0) * cost;

      for (let i = 0; i < width; i++) {
        const remaining = numberIn(reply, readings + 3 * i);
        const resetMs = numberIn(reply, readings + 3 * i + 1);
        for (let n = 0; n < run.length; n++)
          run[n]!.claims[i]!.note(Math.floor(remaining + spentAfter(n)), resetMs, now);
      }
      for (let n = 0; n < run.length; n++) {
        const ticket = run[n]!;
        ticket.answeredAt = answeredAt;
        if (n >= passed) ticket.refuse(denialsOf(ticket, reply, readings, n === passed));
        else if (turns === passed) this.grantTurn(ticket, reply, at + 2 + n * turnWidth, 0);
        else if (turns > 0) this.grantTurn(ticket, reply, at + 2, spentAfter(n));
        else ticket.pass(0, ticket.peeks ? 0 : now);
      }
      at = readings + 3 * width;
    }
  }

  /** `othersCost` is the part of a turn that was taken by the later calls that share it. */
  private grantTurn(ticket: Ticket, reply: Buffer, at: number, othersCost: number): void {
    ticket.claims.forEach((claim, i) => {
      claim.time = numberIn(reply, at + 1 + 2 * i);
      claim.length = numberIn(reply, at + 2 + 2 * i) - othersCost;
    });
    const { scripts, clock, engine } = this.parts;
    const waitMs = numberIn(reply, at);
    const startsAt = numberIn(reply, 0) + waitMs;
    const leftMs = waitMs > 0 ? scripts.localTime(startsAt) - clock.now() : 0;
    ticket.pass(leftMs > 0 ? engine.clock.now() - ticket.call.now + leftMs : 0, startsAt);
  }

  /** Adds a claim's keys, and returns where its recipe is. */
  private place({ limit, key }: Claim): number {
    const recipe = limit.recipeFor(key);
    if (recipe.warmsUp) this.keys.push(limit.names.warmth(key));
    this.keys.push(limit.names.counter(key));
    const known = this.recipes.findIndex(({ text }) => text === recipe.text);
    return recipeAt(known === -1 ? this.recipes.push(recipe) - 1 : known);
  }
}

function actionFor(ticket: Ticket): number {
  const { call, claims } = ticket;
  ticket.peeks = ticket.leavesNoTrace;
  if (ticket.peeks) return Action.peek;
  if (call.options.prioritized) return Action.askPrioritized;
  const { limit, key } = claims[0]!;
  return claims.length === 1 && call.cost > 0 && limit.recipeFor(key).failsFast
    ? Action.askWindow
    : Action.ask;
}

/** Lua counts bytes from 1. */
function recipeAt(index: number): number {
  return (HEADER + index * RECIPE_FIELDS.length) * DOUBLE + 1;
}

function numberIn(reply: Buffer, index: number): number {
  return reply.readDoubleLE(index * DOUBLE);
}

function denialsOf({ claims, call }: Ticket, reply: Buffer, readings: number, isNews: boolean): Denial[] {
  const denials: Denial[] = [];
  claims.forEach((claim, i) => {
    const retry = numberIn(reply, readings + 3 * i + 2);
    if (retry === NOT_REFUSING) return;
    const retryMs = retry === NO_RETRY ? undefined : retry;
    if (isNews) claim.limit.noteRefusal(call, claim, retryMs);
    denials.push([claim, retryMs]);
  });
  return denials;
}
