import { detached, keyText, LONGEST_KEY } from '../keys/key-text.js';
import type { Resource } from '../resource.js';
import { FIRST_FACTOR, hashOf, SECOND_FACTOR } from './fingerprint.js';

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
const MOST_DIGESTS = 1000;

/**
 * Counts calls by resource and name, over two turns.
 *
 * Between two requests a table leaves the CPU's cache, and a `Map` of `Map`s then costs a microsecond a call. Here a
 * call touches one cell, which it finds by a 63-bit fingerprint and without comparing any text.
 */
export class TallyTable {
  private readonly digests = new Map<string, string>();
  private cells = new Int32Array(CELL * FEWEST_CELLS);
  private rows: Row[] = [];

  count(resource: Resource, name: string, refused: boolean): void {
    const text = name.length <= LONGEST_KEY ? name : this.digestOf(name);
    const first = hashOf(text, FIRST_FACTOR, resource.firstHash) | 1;
    const second = hashOf(text, SECOND_FACTOR, resource.secondHash);
    let cell = this.find(first, second);
    if (this.cells[cell] === 0) cell = this.add(resource.name, name, first, second);
    this.cells[cell + (refused ? REFUSED : PASSED)]!++;
  }

  list(most: number, resource?: string): Tally[] {
    const { cells, rows } = this;
    const wanted = resource === undefined ? rows : rows.filter((row) => row.resource === resource);
    return busiest(wanted, most, this.inBothTurns).map(({ resource, name, passed, refused, cell }) => ({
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
    this.digests.clear();
    this.keep(this.rows.filter(({ passed, refused }) => passed + refused > 0));
  }

  /** A long name, such as the text of a rule, is read once and not for every call. */
  private digestOf(name: string): string {
    let digest = this.digests.get(name);
    if (digest === undefined) {
      if (this.digests.size === MOST_DIGESTS) this.digests.clear();
      this.digests.set(name, (digest = keyText(name)));
    }
    return digest;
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
    if (rows.length >= MOST_TALLIES) this.dropQuiet();
    else if (2 * CELL * rows.length >= this.cells.length) this.keep(rows);
    const cell = this.claim(first, second);
    this.rows.push({ resource, name: detached(name), passed: 0, refused: 0, cell });
    return cell;
  }

  /** A flood of names that are each used once cannot push out a busy one, nor one that has only just become busy. */
  private dropQuiet(): void {
    const busiestBy = (callsOf: (row: Row) => number): Row[] => busiest(this.rows, MOST_TALLIES / 4, callsOf);
    this.keep([...new Set([...busiestBy(this.inBothTurns), ...busiestBy(this.inThisTurn)])]);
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

  private readonly inThisTurn = ({ cell }: Row): number =>
    this.cells[cell + PASSED]! + this.cells[cell + REFUSED]!;

  private readonly inBothTurns = (row: Row): number => row.passed + row.refused + this.inThisTurn(row);
}

/** Sorts bare numbers to find the cut, which is many times as quick as sorting the rows. */
function busiest(rows: Row[], most: number, callsOf: (row: Row) => number): Row[] {
  if (rows.length <= most) return rows;
  const calls = new Uint32Array(rows.map(callsOf));
  const top = calls.slice().sort().subarray(-most);
  const fewest = top[0]!;
  let ties = top.lastIndexOf(fewest) + 1;
  return rows.filter((_, i) => calls[i]! > fewest || (calls[i] === fewest && ties-- > 0));
}
