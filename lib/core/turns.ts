import type { DropListener, Entry } from './entry.js';
import type { Refusal } from './refusal.js';
import type { Clock, Wait } from './time/clock.js';

/** Waits, as promises, for calls' turns to start. */
export class Turns {
  /** One listener for each signal: many calls may share one, and adding listeners takes ever longer. */
  private readonly bySignal = new WeakMap<AbortSignal, Set<Turn>>();

  constructor(private readonly clock: Clock) {}

  /** Resolves with nothing once the call has started or `signal` has cancelled it, or else with its refusal. */
  wait(entry: Entry, signal: AbortSignal | undefined): Promise<Refusal | undefined> {
    return new Promise((resolve) => new Turn(this.clock, entry, signal && this.cancelledBy(signal), resolve));
  }

  private cancelledBy(signal: AbortSignal): Set<Turn> {
    const known = this.bySignal.get(signal);
    if (known) return known;
    const turns = new Set<Turn>();
    this.bySignal.set(signal, turns);
    signal.addEventListener('abort', () => turns.forEach((turn) => turn.cancel()), { once: true });
    return turns;
  }
}

class Turn implements DropListener {
  private wait: Wait | undefined = undefined;
  private over = false;

  constructor(
    private readonly clock: Clock,
    private readonly entry: Entry,
    private readonly sameSignal: Set<Turn> | undefined,
    private readonly resolve: (refusal: Refusal | undefined) => void,
  ) {
    sameSignal?.add(this);
    entry.onDrop(this);
    const { confirmation } = entry;
    if (confirmation) void confirmation.whenAnswered().then(() => this.confirmed(confirmation.refusal));
    else this.confirmed(undefined);
  }

  cancel(): void {
    this.entry.exit('cancelled');
    this.finish(undefined);
  }

  dropped(refusal: Refusal): void {
    this.finish(refusal);
  }

  private confirmed(refusal: Refusal | undefined): void {
    if (this.over || refusal) this.finish(refusal);
    else if (this.entry.waitMs === 0) this.start();
    else this.wait = this.clock.schedule(this.entry.startsAt, this.start.bind(this));
  }

  private start(): void {
    this.entry.start();
    this.finish(undefined);
  }

  private finish(refusal: Refusal | undefined): void {
    this.over = true;
    this.wait?.cancel();
    this.sameSignal?.delete(this);
    this.resolve(refusal);
  }
}
