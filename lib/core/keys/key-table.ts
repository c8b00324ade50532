import { detached } from './key-text.js';

/** What a table needs in each row. The links are in the row itself, which saves an object for each key. */
export class Row {
  key: string | undefined = undefined;
  /** The cost of the key's last call, if that was refused. */
  refusedCost = 0;
  older: this | undefined = undefined;
  newer: this | undefined = undefined;
}

export interface RowPolicy<State extends Row> {
  /** Dropping the row would change no decision. */
  isIdle(row: State, now: number): boolean;
  /** The key would be refused now, so dropping the row would set it free. */
  isSpent(row: State, now: number): boolean;
}

/** Bounds the work that one call can be made to do. */
const MOST_ROWS_TRIED = 64;
/** More than one, so that a table shrinks while it is in use. */
const IDLE_ROWS_DROPPED = 2;

/** State for each key, in order of last use and never more than `capacity` rows. */
export class KeyTable<State extends Row> {
  /** For the keys that find no room. */
  overflow: State | undefined;
  private readonly rows = new Map<string, State>();
  private oldest: State | undefined;
  private newest: State | undefined;
  /** When the oldest row was last found to be in use. */
  private busyAt = -Infinity;

  constructor(private readonly capacity: number) {}

  /** Finds a key's row, and counts that as a use. */
  get(key: string): State | undefined {
    const row = this.rows.get(key);
    if (row !== undefined && row !== this.newest) {
      this.unlink(row);
      this.append(row);
    }
    return row;
  }

  /** Whether a row can be added. When full, it brings a row that can make room to the old end. */
  hasRoom(policy: RowPolicy<State>, now: number): boolean {
    if (this.rows.size < this.capacity) return true;
    for (let tried = 0; tried < MOST_ROWS_TRIED; tried++) {
      const row = this.oldest!;
      if (!policy.isSpent(row, now)) return true;
      this.unlink(row);
      this.append(row);
    }
    return false;
  }

  /** Must follow a `hasRoom` that said yes. */
  add(key: string, row: State): void {
    if (this.rows.size >= this.capacity) this.drop(this.oldest!);
    row.key = detached(key);
    this.rows.set(row.key, row);
    this.append(row);
  }

  /** Lets go of a few of the oldest rows, if they are idle. Calling it on each use takes the place of a timer. */
  dropIdle(policy: RowPolicy<State>, now: number): void {
    if (now - this.busyAt < 1) return;
    for (let dropped = 0; dropped < IDLE_ROWS_DROPPED && this.oldest !== undefined; dropped++) {
      if (policy.isIdle(this.oldest, now)) this.drop(this.oldest);
      else this.busyAt = now;
    }
  }

  /** Whether nothing is left once idle rows are dropped. A large table needs several calls to say so. */
  isIdle(policy: RowPolicy<State>, now: number): boolean {
    this.dropIdle(policy, now);
    return this.rows.size === 0;
  }

  private drop(row: State): void {
    this.rows.delete(row.key!);
    this.unlink(row);
    row.key = row.older = row.newer = undefined;
  }

  private unlink({ older, newer }: State): void {
    if (older === undefined) this.oldest = newer;
    else older.newer = newer;
    if (newer === undefined) this.newest = older;
    else newer.older = older;
  }

  private append(row: State): void {
    row.older = this.newest;
    row.newer = undefined;
    if (this.newest === undefined) this.oldest = row;
    else this.newest.newer = row;
    this.newest = row;
  }
}
