import { detached } from '../keys/key-text.js';
import type { Resource } from '../resource.js';
import type { Clock, Wait } from '../time/clock.js';
import { TallyGrid } from './tally-grid.js';

/** Tallies cover the turn under way and the one before it. */
const TURN_MS = 30_000;
/** In one turn. */
export const MOST_TALLIES = 10_000;

/** The recent calls to one resource by one origin, through one context, or with one key. */
export interface Tally {
  readonly resource: string;
  readonly name: string;
  passed: number;
  refused: number;
}

type Table = Map<string, Map<string, Tally>>;

/** Counts recent calls by resource and name, in bounded memory. */
export class Tallies {
  private current: Table = new Map();
  private previous: Table = new Map();
  private readonly grid = new TallyGrid();
  private size = 0;
  private nextTurn: Wait;

  constructor(private readonly clock: Clock) {
    this.nextTurn = this.scheduleTurn();
  }

  /** Quickest when `resource` is the very same string each time, so it is kept without a copy. */
  count(resource: string, name: string, refused: boolean): void {
    this.enter(resource, name, Number(!refused), Number(refused));
  }

  /** Quicker than `count` where a few names make most of the calls. */
  countAt(resource: Resource, name: string, refused: boolean): void {
    if (!this.grid.count(resource, name, refused)) this.count(resource.name, name, refused);
  }

  list(resource: string | undefined): Tally[] {
    this.grid.drain(this.enter);
    return mergeTallies([...talliesIn(this.previous, resource), ...talliesIn(this.current, resource)]);
  }

  close(): void {
    this.nextTurn.cancel();
  }

  private scheduleTurn(): Wait {
    return this.clock.schedule(this.clock.now() + TURN_MS, () => this.turn(), { background: true });
  }

  private turn(): void {
    this.grid.drain(this.enter);
    this.previous = this.current;
    this.current = new Map();
    this.size = 0;
    this.nextTurn = this.scheduleTurn();
  }

  private readonly enter = (resource: string, name: string, passed: number, refused: number): void => {
    const tally = this.current.get(resource)?.get(name) ?? this.add(resource, name);
    tally.passed += passed;
    tally.refused += refused;
  };

  private add(resource: string, name: string): Tally {
    if (this.size >= MOST_TALLIES) this.dropQuietHalf();
    const tally = { resource, name: detached(name), passed: 0, refused: 0 };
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
