import type { Call } from '../call.js';
import type { Observer } from '../events.js';
import { detached, keyText } from '../keys/key-text.js';
import type { Refusal } from '../refusal.js';
import type { Rule } from '../rules/schemas.js';
import type { Sentinel } from '../sentinel.js';
import type { Wait } from '../time/clock.js';

/** Tallies cover the turn under way and the one before it. */
export const TURN_MS = 30_000;
/** In one turn, for each of origins, contexts and keys. */
export const MOST_TALLIES = 10_000;

/** The recent calls to one resource by one origin, through one context, or with one key. */
export interface Tally {
  readonly resource: string;
  readonly name: string;
  passed: number;
  refused: number;
}

/** Who has been calling what in the last 30 to 60 seconds. */
export class Callers implements Observer {
  needsCallContext = false;
  private readonly byOrigin = new Tallies();
  private readonly byContext = new Tallies();
  private readonly byKey = new Tallies();
  private readonly stopObserving: () => void;
  private previousTurnAtMs: number;
  private turnAtMs: number;
  private nextTurn: Wait;
  private following: Wait | undefined;

  constructor(private readonly sentinel: Sentinel) {
    this.previousTurnAtMs = this.turnAtMs = sentinel.clock.now();
    this.nextTurn = this.after(TURN_MS, () => this.turn());
    this.stopObserving = sentinel.observe(this);
  }

  /** How much time the tallies cover. */
  get spanMs(): number {
    return this.sentinel.clock.now() - this.previousTurnAtMs;
  }

  /** Busiest first, as are `contexts` and `keys`. */
  origins(resource?: string): Tally[] {
    return this.byOrigin.list(resource);
  }

  /** Calls to inner resources, named by the resource that they came in through. See `followCalls`. */
  contexts(resource?: string): Tally[] {
    return this.byContext.list(resource);
  }

  /** The verdicts of per-key rules. A call counts once for each rule that judged it. */
  keys(resource?: string): Tally[] {
    return this.byKey.list(resource);
  }

  /** Has origin and context carried into inner calls for a while. That slows each request, so ask only while someone looks. */
  followCalls(forMs: number): void {
    this.needsCallContext = true;
    this.following?.cancel();
    this.following = this.after(forMs, () => (this.needsCallContext = false));
  }

  decided({ resource, options: { origin, context } }: Call, refusal: Refusal | undefined): void {
    const refused = refusal !== undefined;
    if (origin) this.byOrigin.count(resource, keyText(origin), refused);
    if (context && context !== resource) this.byContext.count(resource, context, refused);
  }

  keyChecked(call: Call, _rule: Rule<'paramFlow'>, key: string, refused: boolean): void {
    this.byKey.count(call.resource, key, refused);
  }

  close(): void {
    this.nextTurn.cancel();
    this.following?.cancel();
    this.stopObserving();
  }

  private turn(): void {
    for (const tallies of [this.byOrigin, this.byContext, this.byKey]) tallies.turn();
    this.previousTurnAtMs = this.turnAtMs;
    this.turnAtMs = this.sentinel.clock.now();
    this.nextTurn = this.after(TURN_MS, () => this.turn());
  }

  private after(ms: number, callback: () => void): Wait {
    const { clock } = this.sentinel;
    return clock.schedule(clock.now() + ms, callback, { background: true });
  }
}

type Table = Map<string, Map<string, Tally>>;

class Tallies {
  private current: Table = new Map();
  private previous: Table = new Map();
  private size = 0;

  count(resource: string, name: string, refused: boolean): void {
    const tally = this.current.get(resource)?.get(name) ?? this.add(resource, name);
    if (refused) tally.refused++;
    else tally.passed++;
  }

  turn(): void {
    this.previous = this.current;
    this.current = new Map();
    this.size = 0;
  }

  list(resource: string | undefined): Tally[] {
    return mergeTallies([...talliesIn(this.previous, resource), ...talliesIn(this.current, resource)]);
  }

  private add(resource: string, name: string): Tally {
    if (this.size >= MOST_TALLIES) this.dropQuietHalf();
    const tally = { resource: detached(resource), name: detached(name), passed: 0, refused: 0 };
    this.size++;
    return put(this.current, tally);
  }

  /** A flood of names that are each used once cannot push out a busy one. */
  private dropQuietHalf(): void {
    const kept = talliesIn(this.current, undefined)
      .sort(busiestFirst)
      .slice(0, MOST_TALLIES / 2);
    this.current = new Map();
    for (const tally of kept) put(this.current, tally);
    this.size = kept.length;
  }
}

/** Adds up the tallies that have the same resource and name, into new ones. Busiest first. */
export function mergeTallies(tallies: Iterable<Tally>): Tally[] {
  const table: Table = new Map();
  for (const { resource, name, passed, refused } of tallies) {
    const sum = table.get(resource)?.get(name) ?? put(table, { resource, name, passed: 0, refused: 0 });
    sum.passed += passed;
    sum.refused += refused;
  }
  return talliesIn(table, undefined).sort(busiestFirst);
}

function put(table: Table, tally: Tally): Tally {
  const byName = table.get(tally.resource);
  if (byName) byName.set(tally.name, tally);
  else table.set(tally.resource, new Map([[tally.name, tally]]));
  return tally;
}

function talliesIn(table: Table, resource: string | undefined): Tally[] {
  if (resource !== undefined) return [...(table.get(resource)?.values() ?? [])];
  const tallies: Tally[] = [];
  for (const byName of table.values()) for (const tally of byName.values()) tallies.push(tally);
  return tallies;
}

function busiestFirst(a: Tally, b: Tally): number {
  return b.passed + b.refused - (a.passed + a.refused);
}
