import { Sentinel, type CallOptions, type Entry, type RuleSet } from 'nestjs-sentinel/core';
import type { Dependency } from './dependencies.js';

export const TIMEOUT_MS = 500;

export interface Phase {
  readonly seconds: number;
  /** The calls at once that the dependency takes without slowing. */
  readonly capacity: number;
  /** Arrivals, at random times. */
  readonly perSecond: number;
}

export interface Tally {
  offered: number;
  refused: number;
  succeeded: number;
}

interface Inside {
  readonly entry: Entry;
  /** The dependency's `progress` at which this call is done. */
  readonly doneAt: number;
}

/** The real engine in front of a simulated dependency, on simulated time: the same seed gives the same result. */
export class Simulation {
  readonly sentinel: Sentinel;
  private now = 0;
  /** The work that a call would have had done, had it been inside from the start. */
  private progress = 0;
  /** Oldest first. */
  private readonly inside: Inside[] = [];

  constructor(
    rules: RuleSet,
    private readonly dependency: Dependency,
    private seed = 1,
    private readonly options?: CallOptions,
  ) {
    const schedule = () => {
      throw new Error('A concurrency limit waits for nothing');
    };
    this.sentinel = new Sentinel({ clock: { now: () => this.now, schedule } });
    this.sentinel.loadRules(rules);
  }

  run({ seconds, capacity, perSecond }: Phase): Tally {
    const tally = { offered: 0, refused: 0, succeeded: 0 };
    const endsAt = this.now + seconds * 1000;
    while (this.now < endsAt) {
      this.serveUntil(this.now - (Math.log(1 - this.random()) * 1000) / perSecond, capacity, tally);
      const entry = this.sentinel.enter('dependency', this.options);
      tally.offered++;
      if (entry.admitted)
        this.inside.push({ entry, doneAt: this.progress + this.dependency.workMs(this.random()) });
      else tally.refused++;
    }
    return tally;
  }

  private serveUntil(time: number, capacity: number, tally: Tally): void {
    const { inside, dependency } = this;
    while (inside.length > 0) {
      const load = inside.length / capacity;
      const slowdown = dependency.slowdown(load);
      const next = inside.reduce((a, b) => (b.doneAt < a.doneAt ? b : a));
      const doneAt = this.now + (next.doneAt - this.progress) * slowdown;
      const timeoutAt = inside[0]!.entry.now + TIMEOUT_MS;
      const at = Math.min(time, doneAt, timeoutAt);
      this.progress += (at - this.now) / slowdown;
      this.now = at;
      if (at === time) return;

      const ended = at === doneAt ? next : inside[0]!;
      const succeeded = at === doneAt && this.random() >= (dependency.failures?.(load) ?? 0);
      inside.splice(inside.indexOf(ended), 1);
      ended.entry.exit(succeeded ? 'success' : 'error');
      if (succeeded) tally.succeeded++;
    }
    this.now = time;
  }

  /** The Park-Miller generator. */
  private random(): number {
    this.seed = (this.seed * 48_271) % 2_147_483_647;
    return this.seed / 2_147_483_647;
  }
}

export function concurrencyRule(count: number, adaptive: boolean): RuleSet {
  return { flow: [{ resource: 'dependency', grade: 'concurrency', count, adaptive }] };
}
