import { AsyncResource } from 'node:async_hooks';
import { setImmediate } from 'node:timers';
import type { Clock } from '../time/clock.js';
import { Peak } from './peak.js';
import type { SignalSource } from './source.js';

/** A place where requests wait before the event loop sees them. */
export interface OuterQueue {
  /** How long the request at its head is known to have waited. */
  delayMs(now: number): number;
}

/** Turns are timed until this many in a row have brought no call. */
const QUIET_TURNS = 100;
/** A backlog lengthens turns step by step. A turn this many times longer than any before it is a lone stall. */
const STALL_FACTOR = 8;
const RECENT_MS = 1000;

/**
 * Times the event loop's turns while calls arrive.
 *
 * Each turn reads every socket that is ready, as one batch. A call late in the batch was already there when the
 * first was read, so it has waited at least that long.
 */
export class EventLoop {
  outerQueues: readonly OuterQueue[] = [];
  /** When this turn's first call arrived. */
  batchBeganAt: number | undefined = undefined;
  /** When a call was last let in. Up to then, a turn's length is held in check by the age of its batch. */
  admittedAt = -Infinity;
  /** The length of turns that are mostly work left by earlier calls. Other turns, and lone stalls, count for less. */
  readonly strain = new Peak();
  /** The length of turns of any kind. The one under way counts up to its first call. */
  readonly lengths = new Peak();
  /** Only turns that have ended, so that a stall is not compared with itself. */
  private readonly turns = new Peak();
  private readonly outerDelays = new Peak();
  // An immediate keeps the async context that made it. That must not be some request's.
  private readonly ownContext = new AsyncResource('SentinelEventLoop');
  private turnEnd: NodeJS.Immediate | undefined = undefined;
  private turnBeganAt = 0;
  private busyMsBeforeTurn = 0;
  private quietTurns = 0;

  constructor(
    private readonly clock: Clock,
    private readonly source: SignalSource,
  ) {}

  /** Notes a call, and returns how long it, or the head of an outer queue, is known to have waited. */
  arrive(now: number): number {
    let delayMs = now - (this.batchBeganAt ?? this.beginBatch(now));
    for (const queue of this.outerQueues) {
      const outerMs = queue.delayMs(now);
      if (outerMs > 0) this.outerDelays.add(outerMs, now);
      delayMs = Math.max(delayMs, outerMs);
    }
    return delayMs;
  }

  /** The longest that a request can have waited in the last second. */
  recentDelayMs(now: number): number {
    return Math.max(this.turns.after(now - RECENT_MS), this.outerDelays.after(now - RECENT_MS));
  }

  stop(): void {
    this.quietTurns = QUIET_TURNS;
  }

  private beginBatch(now: number): number {
    const busyMs = this.source.loopBusyMs();
    if (this.turnEnd === undefined) this.ownContext.runInAsyncScope(() => this.beginTurn(now, busyMs));
    else this.noteStrain(now, busyMs);
    // The batch must end before the loop next sleeps.
    this.turnEnd!.ref();
    this.quietTurns = 0;
    return (this.batchBeganAt = now);
  }

  /** Unreferenced, an immediate runs at the end of the next turn without causing one. */
  private beginTurn(now: number, busyMs: number): void {
    this.turnBeganAt = now;
    this.busyMsBeforeTurn = busyMs;
    this.turnEnd = setImmediate(() => this.endTurn()).unref();
  }

  private endTurn(): void {
    const now = this.clock.now();
    const busyMs = this.source.loopBusyMs();
    this.turns.add(this.noteStrain(now, busyMs), now);
    this.batchBeganAt = this.turnEnd = undefined;
    if (++this.quietTurns < QUIET_TURNS) this.beginTurn(now, busyMs);
  }

  /** Returns the length of this turn so far, less the time that the loop slept. */
  private noteStrain(now: number, busyMs: number): number {
    const lengthMs = Math.min(busyMs - this.busyMsBeforeTurn, now - this.turnBeganAt);
    const earlierMs = this.turns.after(now - lengthMs - RECENT_MS);
    const admittingMs = Math.max(this.admittedAt - (this.batchBeganAt ?? Infinity), 0);
    this.strain.add(Math.min(lengthMs, 2 * (lengthMs - admittingMs), STALL_FACTOR * earlierMs), now);
    this.lengths.add(lengthMs, now);
    return lengthMs;
  }
}
