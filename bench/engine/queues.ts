import Bottleneck from 'bottleneck';
import PQueue from 'p-queue';
import { cpuMicros, quantile } from '../support/index.js';
import { sentinelWith } from './steps.js';

const CALLS_PER_MS = 10;

interface Queue {
  add(work: () => Promise<void>): Promise<unknown>;
  /** When, after the first call, this queue's settings let a call start. */
  turnMs(index: number): number;
}

const evenly = (index: number) => index / CALLS_PER_MS;

const queues = {
  'nestjs-sentinel'() {
    const sentinel = sentinelWith({
      flow: [
        { resource: 'pay', count: CALLS_PER_MS * 1000, controlBehavior: 'queue', maxQueueingTimeMs: 60_000 },
      ],
    });
    return { add: (work) => sentinel.run('pay', work), turnMs: evenly };
  },

  'p-queue'() {
    // It has no spacing finer than a millisecond, so each millisecond's calls are due together.
    const queue = new PQueue({ interval: 1, intervalCap: CALLS_PER_MS });
    return { add: (work) => queue.add(work), turnMs: (index) => Math.floor(evenly(index)) };
  },

  bottleneck() {
    const limiter = new Bottleneck({ minTime: 1 / CALLS_PER_MS });
    return { add: (work) => limiter.schedule(work), turnMs: evenly };
  },

  /** The least that any queue can do: a promise for each call, and a timer for each millisecond. */
  floor() {
    const waiting: (() => void)[] = [];
    const firstAt = performance.now();
    let next = 0;
    const release = () => {
      const elapsedMs = performance.now() - firstAt;
      while (next < waiting.length && evenly(next) + 1 / CALLS_PER_MS <= elapsedMs) waiting[next++]!();
      if (next < waiting.length) setTimeout(release, 1);
    };
    setTimeout(release, 1);
    return {
      add: (work) => new Promise<void>((resolve) => waiting.push(resolve)).then(work),
      turnMs: evenly,
    };
  },
} satisfies Record<string, () => Queue>;

export type QueueName = keyof typeof queues;

/** Queues all the calls at once, and waits for the last. */
export async function drain(name: QueueName, calls: number) {
  const queue: Queue = queues[name]();
  const startedAt = new Float64Array(calls);
  const cpuBefore = cpuMicros();
  const firstAt = performance.now();
  const pending = Array.from({ length: calls }, (_, index) =>
    queue.add(async () => void (startedAt[index] = performance.now())),
  );
  const queuedAt = performance.now();
  await Promise.all(pending);
  const cpuMs = (cpuMicros() - cpuBefore) / 1000;

  const dueAt = (index: number) => firstAt + queue.turnMs(index);
  // No queue can start a call while the loop above is still adding the others.
  const lateMs = Array.from(startedAt, (at, index) => Math.max(0, at - Math.max(dueAt(index), queuedAt)));
  const early = startedAt.filter((at, index) => at < dueAt(index)).length;
  return { cpuMs, early, p99LateMs: quantile(lateMs, 0.99) };
}
