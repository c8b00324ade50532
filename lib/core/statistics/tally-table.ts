import { randomInt } from 'node:crypto';
import { detached } from '../keys/key-text.js';
import type { Resource } from '../resource.js';

export const MOST_TALLIES = 20_000;

/** The recent calls to one resource by one origin, through one context, or with one key. */
export interface Tally {
  readonly resource: string;
  readonly name: string;
  passed: number;
  refused: number;
}

/** Its own counts are those of the turn before. The turn under way is counted in its cell. */
interface Row extends Tally {
  cell: number;
}

/** A cell is four numbers: the two halves of a fingerprint, of which the first is never 0, and then the counts. */
const CELL = 4;
const PASSED = 2;
const REFUSED = 3;
const FEWEST_CELLS = 64;

/**
 * Counts calls by resource and name, over two turns.
 *
 * Between two requests a table leaves the CPU's cache, and a `Map` of `Map`s then costs a microsecond a call. Here a
 * call touches one cell, which it finds by a 63-bit fingerprint and without comparing any text. The fingerprint is
 * seeded, so callers cannot choose names that share one.
 */
export class TallyTable {
  private readonly firstFactor = randomOdd();
  private readonly secondFactor = randomOdd();
  private cells = new Int32Array(CELL * FEWEST_CELLS);
  private rows: Row[] = [];

  count(resource: Resource, name: string, refused: boolean): void {
    const { firstFactor, secondFactor } = this;
    let first = mix(secondFactor, resource.ordinal, firstFactor);
    let second = mix(firstFactor, resource.ordinal, secondFactor);
    for (let i = 0; i < name.length; i++) {
      const code = name.charCodeAt(i);
      first = mix(first, code, firstFactor);
      second = mix(second, code, secondFactor);
    }
    first |= 1;
    let cell = this.find(first, second);
    if (this.cells[cell] === 0) cell = this.add(resource.name, name, first, second);
    this.cells[cell + (refused ? REFUSED : PASSED)]!++;
  }

  list(most: number, resource?: string): Tally[] {
    const { cells, rows } = this;
    const wanted = resource === undefined ? rows : rows.filter((row) => row.resource === resource);
    return this.busiest(wanted, most).map(({ resource, name, passed, refused, cell }) => ({
      resource,
      name,
      passed: passed + cells[cell + PASSED]!,
      refused: refused + cells[cell + REFUSED]!,
    }));
  }

  /** Forgets the turn before, and begins another. */
  turn(): void {
    const { cells } = this;
    for (const row of this.rows) {
      row.passed = cells[row.cell + PASSED]!;
      row.refused = cells[row.cell + REFUSED]!;
      cells[row.cell + PASSED] = cells[row.cell + REFUSED] = 0;
    }
    this.keep(this.rows.filter(({ passed, refused }) => passed + refused > 0));
  }

  /** The cell that has this fingerprint, or else the empty one where it belongs. */
  private find(first: number, second: number): number {
    const { cells } = this;
    const wrap = cells.length - CELL;
    let cell = second & wrap;
    while (cells[cell] !== 0 && (cells[cell] !== first || cells[cell + 1] !== second))
      cell = (cell + CELL) & wrap;
    return cell;
  }

  private add(resource: string, name: string, first: number, second: number): number {
    const { rows } = this;
    // A flood of names that are each used once cannot push out a busy one.
    if (rows.length >= MOST_TALLIES) this.keep(this.busiest(rows, MOST_TALLIES / 2));
    else if (2 * CELL * rows.length >= this.cells.length) this.keep(rows);
    const cell = this.claim(first, second);
    this.rows.push({ resource, name: detached(name), passed: 0, refused: 0, cell });
    return cell;
  }

  private claim(first: number, second: number): number {
    const cell = this.find(first, second);
    this.cells[cell] = first;
    this.cells[cell + 1] = second;
    return cell;
  }

  /** Moves `rows` to new cells, of which they fill less than a third. */
  private keep(rows: Row[]): void {
    const old = this.cells;
    const cells = new Int32Array(CELL * 2 ** Math.ceil(Math.log2(Math.max(3 * rows.length, FEWEST_CELLS))));
    this.cells = cells;
    this.rows = rows;
    for (const row of rows) {
      const from = row.cell;
      row.cell = this.claim(old[from]!, old[from + 1]!);
      cells[row.cell + PASSED] = old[from + PASSED]!;
      cells[row.cell + REFUSED] = old[from + REFUSED]!;
    }
  }

  /** Sorts bare numbers to find the cut, which is many times as quick as sorting the rows. */
  private busiest(rows: Row[], most: number): Row[] {
    if (rows.length <= most) return rows;
    const { cells } = this;
    const calls = new Uint32Array(rows.length);
    rows.forEach(({ passed, refused, cell }, i) => {
      calls[i] = passed + refused + cells[cell + PASSED]! + cells[cell + REFUSED]!;
    });
    const top = calls.slice().sort().subarray(-most);
    const fewest = top[0]!;
    let ties = top.lastIndexOf(fewest) + 1;
    return rows.filter((_, i) => calls[i]! > fewest || (calls[i] === fewest && ties-- > 0));
  }
}

function mix(hash: number, code: number, factor: number): number {
  const product = Math.imul(hash ^ code, factor);
  return product ^ (product >>> 16);
}

function randomOdd(): number {
  return randomInt(2 ** 32) | 1;
}
