import type { Resource } from '../resource.js';
import type { Clock, Wait } from '../time/clock.js';
import { Backlog } from './backlog.js';
import { TallyTable, type Tally } from './tally-table.js';

const TURN_MS = 30_000;
/** A name in a backlog can be a slice that keeps a far longer text alive, so none stays there longer than this. */
const TICK_MS = 1000;

/** Counts the calls of the last 30 to 60 seconds by resource and name, in bounded memory. */
export class Tallies {
  private readonly table = new TallyTable();
  private readonly passed = new Backlog<Resource, string>((resource, name) =>
    this.table.count(resource, name, false),
  );
  private readonly refused = new Backlog<Resource, string>((resource, name) =>
    this.table.count(resource, name, true),
  );
  private turnsAtMs: number;
  private nextTick: Wait;

  constructor(private readonly clock: Clock) {
    this.turnsAtMs = clock.now() + TURN_MS;
    this.nextTick = this.scheduleTick();
  }

  count(resource: Resource, name: string, refused: boolean): void {
    (refused ? this.refused : this.passed).add(resource, name);
  }

  /** The `most` busiest, of one resource or of all, in no particular order. */
  list(most: number, resource?: string): Tally[] {
    return this.settled().list(most, resource);
  }

  close(): void {
    this.nextTick.cancel();
    this.settled();
  }

  private settled(): TallyTable {
    this.passed.settle();
    this.refused.settle();
    return this.table;
  }

  private scheduleTick(): Wait {
    return this.clock.schedule(Math.min(this.clock.now() + TICK_MS, this.turnsAtMs), () => this.tick(), {
      background: true,
    });
  }

  private tick(): void {
    const table = this.settled();
    if (this.clock.now() >= this.turnsAtMs) {
      table.turn();
      this.turnsAtMs = this.clock.now() + TURN_MS;
    }
    this.nextTick = this.scheduleTick();
  }
}

/** Adds up the tallies that have the same resource and name, into new ones. Busiest first. */
export function mergeTallies(tallies: readonly Tally[]): Tally[] {
  const sums = new Map<string, Tally>();
  for (const { resource, name, passed, refused } of tallies) {
    const pair = `${resource.length} ${resource}${name}`;
    const sum = sums.get(pair);
    sums.set(pair, {
      resource,
      name,
      passed: passed + (sum?.passed ?? 0),
      refused: refused + (sum?.refused ?? 0),
    });
  }
  return [...sums.values()].sort((a, b) => b.passed + b.refused - (a.passed + a.refused));
}
