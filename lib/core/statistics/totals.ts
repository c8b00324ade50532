import type { BlockKind } from '../refusal.js';
import { Backlog } from './backlog.js';

/** Upper bounds of the response-time buckets, in ms. One more bucket holds what is slower. */
export const RESPONSE_BOUNDS_MS: readonly number[] = [
  0.1, 0.25, 0.5, 0.75, 1, 1.5, 2.5, 3.5, 5, 7.5, 10, 15, 25, 35, 50, 75, 100, 150, 250, 350, 500, 750, 1000,
  1500, 2500, 3500, 5000, 7500, 10_000, 15_000, 30_000, 60_000,
];

const COUNTS = ['passed', 'completed', 'errors', 'queued', 'dryRunRefused'] as const;

interface Responses {
  msSum: number;
  counts: number[] | undefined;
}

const unrecorded = new Backlog((responses: Responses, ms: number) => {
  responses.counts ??= new Array<number>(RESPONSE_BOUNDS_MS.length + 1).fill(0);
  let bucket = 0;
  while (bucket < RESPONSE_BOUNDS_MS.length && ms > RESPONSE_BOUNDS_MS[bucket]!) bucket++;
  responses.counts[bucket]!++;
  responses.msSum += ms;
});

/** A resource's calls since it was first seen. The counts only grow, and reading them changes nothing. */
export class Totals {
  /** Calls that have started. */
  passed = 0;
  /** Started calls that have ended, in whatever way. */
  completed = 0;
  errors = 0;
  /** Started calls that had waited first. */
  queued = 0;
  /** Refusals that dry-run rules held back. */
  dryRunRefused = 0;
  readonly refused: Record<BlockKind, number> = { flow: 0, param: 0, degrade: 0, authority: 0, system: 0 };

  readonly #responses: Responses = { msSum: 0, counts: undefined };

  /** Response times are recorded only while the engine has an observer. */
  get responseMsSum(): number {
    unrecorded.settle();
    return this.#responses.msSum;
  }

  /** One count for each of `RESPONSE_BOUNDS_MS`, and one beyond. Not cumulative. */
  get responseCounts(): readonly number[] | undefined {
    unrecorded.settle();
    return this.#responses.counts;
  }

  recordResponse(ms: number): void {
    unrecorded.add(this.#responses, ms);
  }

  /** @internal Makes this the sum of both. */
  add(more: Totals): this {
    for (const count of COUNTS) this[count] += more[count];
    for (const kind of Object.keys(more.refused) as BlockKind[]) this.refused[kind] += more.refused[kind];
    const own = this.responseCounts;
    const responses = this.#responses;
    responses.msSum += more.responseMsSum;
    responses.counts =
      more.responseCounts?.map((count, bucket) => count + (own?.[bucket] ?? 0)) ?? responses.counts;
    return this;
  }
}
