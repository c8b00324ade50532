import { performance } from 'node:perf_hooks';
import { ThrottlerStorageService } from '@nestjs/throttler';
import { circuitBreaker, handleAll, SamplingBreaker } from 'cockatiel';
import { ManualClock } from 'nestjs-sentinel/testing';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { timer, UNREACHED, type Contenders, type Step } from '../support/index.js';
import { beRefused, enterAndExit, scattered, sentinelWith } from './steps.js';

const resource = 'orders';
const KEYS = 100_000;
const HOUR_S = 3600;

const work = async () => 1;
/** A new string each time, as a key read from a request is. */
const keyAt = (index: number) => `user-${scattered(index, KEYS)}`;

async function withEveryKeyKnown(step: Step, visits = 1): Promise<Step> {
  for (let index = 0; index < KEYS * visits; index++) await step(index);
  return step;
}

/**
 * A sliding window costs more while it fills than once it is full, and a minute is too long to wait for that.
 * So each call also moves the clock on, as if 20,000 came in a second, and a minute of them goes first.
 */
function perKey(): Promise<Step> {
  const [gapMs, durationInSec] = [0.05, 60];
  const clock = new ManualClock();
  const state = { aheadMs: clock.now() };
  clock.now = () => performance.now() + (state.aheadMs += gapMs);
  const sentinel = sentinelWith(
    { paramFlow: [{ resource, paramIdx: 0, count: UNREACHED, durationInSec }] },
    { clock },
  );
  const step: Step = (index) => enterAndExit(sentinel, resource, { args: [keyAt(index)] });
  return withEveryKeyKnown(step, (durationInSec * 1000) / gapMs / KEYS);
}

/** The least that any limiter can do: find a record by its name, read the clock, and write to the record. */
function floor(count: number, nameAt: (index: number) => string): Step {
  const records = new Map(
    Array.from({ length: count }, (_, index) => [nameAt(index), { calls: 0, atMs: 0.5 }]),
  );
  return (index) => {
    const record = records.get(nameAt(index))!;
    record.atMs = performance.now();
    record.calls++;
  };
}

const resourceNames = (count: number) => Array.from({ length: count }, (_, index) => `resource-${index}`);

function floorAmong(count: number): Step {
  const names = resourceNames(count);
  return floor(count, (index) => names[scattered(index, count)]!);
}

function amongResources(count: number, called: number): Step {
  const names = resourceNames(count);
  const sentinel = sentinelWith({ flow: names.map((resource) => ({ resource, count: UNREACHED })) });
  for (const name of names) enterAndExit(sentinel, name);
  return (index) => enterAndExit(sentinel, names[scattered(index, called)]!);
}

/** Time moves on with each call, just so far that the window stays 99% full whatever the limit. */
function nearLimit(count: number): Step {
  const clock = new ManualClock();
  const state = { nowMs: clock.now() };
  clock.now = () => (state.nowMs += 1010 / count);
  const sentinel = sentinelWith({ flow: [{ resource, count }] }, { clock });
  for (let call = 0; call < count; call++) enterAndExit(sentinel, resource);
  return () => enterAndExit(sentinel, resource);
}

function overLimit(count: number): Step {
  const sentinel = sentinelWith({ flow: [{ resource, count, durationInSec: HOUR_S }] });
  for (let call = 0; call < count; call++) enterAndExit(sentinel, resource);
  return () => beRefused(sentinel, resource);
}

const contenders = {
  'enter and exit': () => {
    const sentinel = sentinelWith({ flow: [{ resource, count: UNREACHED }] });
    return () => enterAndExit(sentinel, resource);
  },

  consume: () => {
    const limiter = new RateLimiterMemory({ points: UNREACHED, duration: 1 });
    return () => limiter.consume(resource);
  },

  'consume refused': async () => {
    const limiter = new RateLimiterMemory({ points: 10, duration: HOUR_S });
    await limiter.consume(resource, 10);
    const admitted = () => Promise.reject(new Error('A call was not refused'));
    const refused = () => {};
    return () => limiter.consume(resource).then(admitted, refused);
  },

  run: () => {
    const sentinel = sentinelWith({
      flow: [{ resource, count: UNREACHED }],
      degrade: [{ resource, grade: 'error-ratio', count: 0.5, timeWindow: 10 }],
    });
    return () => sentinel.run(resource, work);
  },

  'consume and execute': () => {
    const limiter = new RateLimiterMemory({ points: UNREACHED, duration: 1 });
    const breaker = circuitBreaker(handleAll, {
      halfOpenAfter: 10_000,
      breaker: new SamplingBreaker({ threshold: 0.5, duration: 1000 }),
    });
    return async () => {
      await limiter.consume(resource);
      return await breaker.execute(work);
    };
  },

  'per key': perKey,

  'consume per key': () => {
    const limiter = new RateLimiterMemory({ points: UNREACHED, duration: 60 });
    return withEveryKeyKnown((index) => limiter.consume(keyAt(index)));
  },

  'increment per key': () => {
    const storage = new ThrottlerStorageService();
    return withEveryKeyKnown((index) =>
      storage.increment(keyAt(index), 60_000, UNREACHED, 60_000, 'default'),
    );
  },

  'floor for one key': () => floor(1, () => resource),
  'floor per key': () => floor(KEYS, keyAt),
  'floor among 10': () => floorAmong(10),
  'floor among 10,000': () => floorAmong(10_000),

  '10 resources': () => amongResources(10, 10),
  '10 of 10,000 resources': () => amongResources(10_000, 10),
  '10,000 resources': () => amongResources(10_000, 10_000),
  'near 10': () => nearLimit(10),
  'near a million': () => nearLimit(1_000_000),
  'over 10': () => overLimit(10),
  'over a million': () => overLimit(1_000_000),
} satisfies Contenders;

export type Decision = keyof typeof contenders;
export const { prepare, round } = timer(contenders);
