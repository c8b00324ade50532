import { setImmediate } from 'node:timers/promises';
import { ThrottlerStorageService } from '@nestjs/throttler';
import { Sentinel, type ParamFlowRule } from 'nestjs-sentinel/core';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { cpuMicros, heapBytes } from '../support/index.js';

/** Makes one attempt with a key, and tells whether it was admitted. */
type Limiter = (key: string) => boolean | Promise<boolean>;

const LIMIT = 5;
const WINDOW_S = 900;
const CAP = 100_000;

function ours(fields: Partial<ParamFlowRule>, outcome: 'success' | 'error' | 'running' = 'success'): Limiter {
  const sentinel = new Sentinel();
  sentinel.loadRules({
    paramFlow: [{ resource: 'login', paramIdx: 0, count: LIMIT, durationInSec: WINDOW_S, ...fields }],
  });
  return (key) => {
    const entry = sentinel.enter('login', { args: [key] });
    if (entry.admitted && outcome !== 'running') entry.exit(outcome);
    return entry.admitted;
  };
}

const limiters = {
  'fail fast': () => ours({}),
  'failures only': () => ours({ countOnly: 'failures' }, 'error'),
  'token bucket': () => ours({ controlBehavior: 'token-bucket' }),
  queue: () => ours({ controlBehavior: 'queue' }),
  'warm-up': () => ours({ controlBehavior: 'warm-up', warmUpPeriodSec: 10 * WINDOW_S }),
  'warm-up with queue': () => ours({ controlBehavior: 'warm-up-queue', warmUpPeriodSec: 10 * WINDOW_S }),
  'concurrency, one call running': () => ours({ grade: 'concurrency', durationInSec: 1 }, 'running'),

  'rate-limiter-flexible': () => {
    const limiter = new RateLimiterMemory({ points: LIMIT, duration: WINDOW_S });
    return (key) =>
      limiter.consume(key).then(
        () => true,
        () => false,
      );
  },

  '@nestjs/throttler': () => {
    const storage = new ThrottlerStorageService();
    const ms = WINDOW_S * 1000;
    return async (key) => !(await storage.increment(key, ms, LIMIT, ms, 'default')).isBlocked;
  },
} satisfies Record<string, () => Limiter>;

export type LimiterName = keyof typeof limiters;

/** Holds the limiter under test, so that no collection takes it before it is weighed. */
let limiter: Limiter;

/** A million addresses, all of one length. */
const address = (index: number) =>
  [10, ...[10_000, 100, 1].map((unit) => 100 + (Math.floor(index / unit) % 100))].join('.');

async function hit(from: number, to: number): Promise<void> {
  for (let index = from; index < to; index++) {
    if (!(await limiter(address(index))))
      throw new Error(`The first call from ${address(index)} was refused`);
  }
}

/** The heap that a key with one hit holds, its own text included. */
export async function bytesForKey(name: LimiterName): Promise<number> {
  limiter = limiters[name]();
  await hit(0, 1);
  const before = heapBytes();
  await hit(1, CAP);
  return (heapBytes() - before) / (CAP - 1);
}

/** The longest that the event loop is held while each of a range of keys calls once. */
async function longestPauseMs(first: number, end: number): Promise<number> {
  // A turn of the loop for every few calls, as in a server, which is when V8 does most of its collecting.
  const callsInTurn = 50;
  let longestMs = 0;
  for (let from = first; from < end; from += callsInTurn) {
    const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
    await hit(from, from + callsInTurn);
    await setImmediate();
    // Time for which the system ran something else is no pause of ours.
    const ms = Math.min(performance.now() - startedAt, (cpuMicros() - cpuBefore) / 1000);
    longestMs = Math.max(longestMs, ms);
  }
  return longestMs;
}

/** Locks one key out, and then calls once with each of a million others. */
export async function flood(name: LimiterName) {
  limiter = limiters[name]();
  const victim = 'locked-out';
  for (let attempt = 0; attempt <= LIMIT; attempt++) await limiter(victim);
  const before = heapBytes();
  const heldMb = () => (heapBytes() - before) / 1e6;

  const firstPauseMs = await longestPauseMs(0, 500_000);
  const halfMb = heldMb();
  const pauseMs = Math.max(firstPauseMs, await longestPauseMs(500_000, 1_000_000));
  return { halfMb, endMb: heldMb(), pauseMs, stillLocked: !(await limiter(victim)) };
}
