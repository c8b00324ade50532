import type { Entry } from './entry.js';
import type { Refusal } from './refusal.js';
import type { Clock, Wait } from './time/clock.js';

/** Waits, as promises, for calls' turns to start. */
export class Turns {
  /** One listener for each signal: many calls may share one, and adding listeners takes ever longer. */
  private readonly cancellers = new WeakMap<AbortSignal, Set<() => void>>();

  constructor(private readonly clock: Clock) {}

  /** Resolves with nothing once the call has started or `signal` has cancelled it, or else with its refusal. */
  wait(entry: Entry, signal: AbortSignal | undefined): Promise<Refusal | undefined> {
    return new Promise((resolve) => {
      const cancellers = signal && this.cancellersOf(signal);
      let wait: Wait | undefined;
      let over = false;

      const finish = (refusal?: Refusal): void => {
        over = true;
        wait?.cancel();
        cancellers?.delete(cancel);
        resolve(refusal);
      };
      const cancel = (): void => {
        entry.exit('cancelled');
        finish();
      };
      const start = (): void => {
        entry.start();
        finish();
      };
      const queue = (refusal?: Refusal): void => {
        if (over || refusal) finish(refusal);
        else if (entry.waitMs === 0) start();
        else wait = this.clock.schedule(entry.startsAt, start);
      };

      cancellers?.add(cancel);
      entry.onDrop(finish);
      if (entry.confirmation) void entry.confirmation.then(queue);
      else queue();
    });
  }

  private cancellersOf(signal: AbortSignal): Set<() => void> {
    const known = this.cancellers.get(signal);
    if (known) return known;
    const cancellers = new Set<() => void>();
    this.cancellers.set(signal, cancellers);
    signal.addEventListener('abort', () => cancellers.forEach((cancel) => cancel()), { once: true });
    return cancellers;
  }
}
