import type { Call } from '../core/call.js';
import { detached } from '../core/keys/key-text.js';
import type { Clock } from '../core/time/clock.js';

/** Redis is asked again this often, since another instance may have given something back. */
const LONGEST_MEMORY_MS = 1000;
/** The same, where giving back is the rule: for concurrency, and for rules that count only failures. */
const LONGEST_GUESS_MS = 50;
const MOST_REFUSALS = 10_000;

/** A refusal by Redis. Times are by the store's clock. */
export interface Spent {
  /** Until then, it is repeated without asking. */
  readonly until: number;
  readonly retryAt: number | undefined;
  readonly resetAt: number;
  readonly remaining: number;
  /** How many times in a row Redis has refused. */
  readonly streak: number;
}

/** One rule's recent refusals, which keep a flood against a spent limit away from Redis. */
export class SpentKeys {
  private readonly byKey = new Map<string, Map<number, Spent>>();
  private size = 0;
  private uselessFrom = -Infinity;

  constructor(
    private readonly clock: Clock,
    /** Room may come back at any moment, so only a run of refusals is trusted, and briefly. */
    private readonly guesses: boolean,
  ) {}

  find(key: string, call: Call): Spent | undefined {
    if (this.size === 0) return undefined;
    const now = this.clock.now();
    if (now >= this.uselessFrom) return void this.clear();
    const spent = this.byKey.get(key)?.get(kindOf(call));
    return spent !== undefined && now < spent.until ? spent : undefined;
  }

  /** `holdsUntil` is the time up to which only a refund could change Redis's answer. */
  remember(key: string, call: Call, holdsUntil: number, refusal: Omit<Spent, 'until' | 'streak'>): void {
    if (this.size >= MOST_REFUSALS) this.clear();
    const now = this.clock.now();
    let byKind = this.byKey.get(key);
    if (byKind === undefined) this.byKey.set(detached(key), (byKind = new Map<number, Spent>()));
    const last = byKind.get(kindOf(call));
    if (last === undefined) this.size++;

    const streak = last !== undefined && now < last.until + LONGEST_GUESS_MS ? last.streak + 1 : 0;
    const forMs = this.guesses ? Math.min(2 ** streak - 1, LONGEST_GUESS_MS) : LONGEST_MEMORY_MS;
    const until = Math.min(holdsUntil, now + forMs);
    byKind.set(kindOf(call), { ...refusal, until, streak });
    this.uselessFrom = Math.max(this.uselessFrom, until + LONGEST_GUESS_MS);
  }

  forget(key: string): void {
    if (this.size === 0) return;
    this.size -= this.byKey.get(key)?.size ?? 0;
    this.byKey.delete(key);
  }

  clear(): void {
    this.byKey.clear();
    this.size = 0;
  }
}

/** Calls of the same cost and priority get the same answer. */
function kindOf({ cost, options }: Call): number {
  return options.prioritized ? -1 - cost : cost;
}
