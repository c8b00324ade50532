import { setTimeout as pause } from 'node:timers/promises';
import Bottleneck from 'bottleneck';
import PQueue from 'p-queue';
import { cpuMicros, quantile } from '../support/index.js';
import { sentinelWith } from './steps.js';

interface Queue {
  add(work: () => Promise<void>): Promise<unknown>;
  /** When, after the first call, this queue's settings let a call start. */
  turnMs(index: number): number;
}

const queues = {
  'nestjs-sentinel'(perMs) {
    const sentinel = sentinelWith({
      flow: [{ resource: 'pay', count: perMs * 1000, controlBehavior: 'queue', maxQueueingTimeMs: 60_000 }],
    });
    return { add: (work) => sentinel.run('pay', work), turnMs: (index) => index / perMs };
  },

  'p-queue'(perMs) {
    // It has no spacing finer than a millisecond, so each millisecond's calls are due together.
    const queue = new PQueue({ interval: 1, intervalCap: perMs });
    return { add: (work) => queue.add(work), turnMs: (index) => Math.floor(index / perMs) };
  },

  bottleneck(perMs) {
    const limiter = new Bottleneck({ minTime: 1 / perMs });
    return { add: (work) => limiter.schedule(work), turnMs: (index) => index / perMs };
  },

  /** The least that any queue can do: a promise for each call, and a timer for each millisecond. */
  floor(perMs) {
    let waiting: (() => void)[] = [];
    let firstAt = 0;
    let next = 0;
    const release = () => {
      const elapsedMs = performance.now() - firstAt;
      while (next < waiting.length && (next + 1) / perMs <= elapsedMs) waiting[next++]!();
      if (next < waiting.length) setTimeout(release, 1);
      else [waiting, next] = [[], 0];
    };
    return {
      add(work) {
        if (waiting.length === 0) {
          firstAt = performance.now();
          setTimeout(release, 1);
        }
        return new Promise<void>((resolve) => waiting.push(resolve)).then(work);
      },
      turnMs: (index) => index / perMs,
    };
  },
} satisfies Record<string, (perMs: number) => Queue>;

export type QueueName = keyof typeof queues;

/** One for all rounds, as an app has. */
const kept: Record<number, Queue> = {};

/** Queues all the calls at once, and waits for the last. */
export async function drain(name: QueueName, calls: number, perMs: number) {
  const queue = (kept[perMs] ??= queues[name](perMs));
  // The last round's final turn must have passed.
  await pause(5);
  const startedAt = new Float64Array(calls);
  const cpuBefore = cpuMicros();
  const firstAt = performance.now();
  const pending = Array.from({ length: calls }, (_, index) =>
    queue.add(async () => void (startedAt[index] = performance.now())),
  );
  const drained = Promise.all(pending);
  const queuedAt = performance.now();
  await drained;
  const cpuMs = (cpuMicros() - cpuBefore) / 1000;

  const dueAt = (index: number) => firstAt + queue.turnMs(index);
  // No queue can start a call while the loop above is still adding the others.
  const lateMs = Array.from(startedAt, (at, index) => Math.max(0, at - Math.max(dueAt(index), queuedAt)));
  const early = startedAt.filter((at, index) => at < dueAt(index)).length;
  return { cpuMs, early, p99LateMs: quantile(lateMs, 0.99) };
}
