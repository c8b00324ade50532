import { randomUUID } from 'node:crypto';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import {
  Child,
  figure,
  median,
  note,
  options,
  RedisServer,
  section,
  sized,
  table,
} from '../support/index.js';
import { operate, rulesAt } from './operator.js';
import { shop } from './traffic.js';

const LONGEST_MINUTES = 120;
const WEIGHINGS = 20;
/** The console's five minutes of history and the compiler's output are still growing until then. */
const SETTLED_AFTER_MINUTES = 6;
const MOST_GROWTH_MB = 1;
/** Longer than the sample's longest wait and its slowest route together. */
const DRAIN_MS = 4000;
const NORMAL_ENDINGS = ['200', '201', '401', '403', '404', '429', '503', 'client left'];

const minutes = Number(options.minutes ?? sized(10, 0.5));
if (!(minutes > 0 && minutes <= LONGEST_MINUTES)) {
  throw new RangeError(`--minutes must be above 0 and at most ${LONGEST_MINUTES}, got "${options.minutes}"`);
}
const ms = minutes * 60_000;

type Instance = Child<typeof import('./instance.js')>;

async function weigh(instance: Instance): Promise<number[]> {
  const startedAt = performance.now();
  const heapMb: number[] = [];
  for (let weighing = 1; weighing <= WEIGHINGS; weighing++) {
    await sleep(Math.max(0, startedAt + (ms * weighing) / WEIGHINGS - performance.now()));
    heapMb.push((await instance.heapBytes()) / 1e6);
  }
  return heapMb;
}

/** From the three weighings up to the sixth minute to the last three. A run that ends too soon has no such growth. */
function growthOnceSettled(heapMb: number[]): number | undefined {
  const settledAt = Math.max(3, Math.ceil((WEIGHINGS * SETTLED_AFTER_MINUTES) / minutes));
  if (settledAt > WEIGHINGS - 3) return undefined;
  return median(heapMb.slice(-3)) - median(heapMb.slice(settledAt - 3, settledAt));
}

await section('Endurance', async () => {
  const folder = mkdtempSync(join(tmpdir(), 'sentinel-soak-'));
  process.on('exit', () => rmSync(folder, { recursive: true }));
  const [rulesFile, token] = [join(folder, 'rules.json'), randomUUID()];
  writeFileSync(rulesFile, rulesAt(0));
  const redis = await RedisServer.start();
  const env = { REDIS_URL: redis.url, RULES_FILE: rulesFile, CONSOLE_TOKEN: token };
  const labels = ['Instance 1', 'Instance 2'];
  const instances = labels.map(
    (label): Instance => new Child(new URL('./instance.js', import.meta.url), { label, env }),
  );
  const ports = await Promise.all(instances.map((instance) => instance.call('start')));

  const endings = new Map<string, number>();
  const [heaps, restarts] = await Promise.all([
    Promise.all(instances.map(weigh)),
    operate({ ports, redis, rulesFile, token }, ms),
    ...ports.map((port) => shop(port, ms, endings)),
  ]);
  await sleep(DRAIN_MS);
  const states = await Promise.all(instances.map((instance) => instance.call('state')));
  for (const instance of instances) await instance.call('close').then(() => instance.stop());
  await redis.stop();

  const growths = heaps.map(growthOnceSettled);
  const ended = [...endings].sort().map(([ending, count]) => `${ending}: ${figure(count)}`);
  note(`${minutes} minutes. Redis restarts: ${restarts}. Requests by their end: ${ended.join('; ')}.`);
  table(
    ['', ...labels],
    [
      ...[1, 2, 3, 4, 5].map((fifth) => [
        `Heap after ${figure((minutes * fifth) / 5)} minutes (MB)`,
        ...heaps.map((heapMb) => figure(heapMb[(WEIGHINGS * fifth) / 5 - 1]!)),
      ]),
      ['Growth once settled (MB)', ...growths.map((mb) => (mb === undefined ? 'run too short' : figure(mb)))],
      ['Requests shed', ...states.map(({ shed }) => figure(shed))],
      ['Rule changes', ...states.map(({ notices }) => figure(notices.rules))],
      ['Breaker changes', ...states.map(({ notices }) => figure(notices.breaker))],
      [
        'Faults / recoveries reported',
        ...states.map(({ notices }) => `${notices.fault} / ${notices.recovery}`),
      ],
      ['Unhandled rejections', ...states.map(({ unhandled }) => figure(unhandled.length))],
      ['In flight at the end', ...states.map(({ inFlight }) => figure(inFlight))],
    ],
  );

  const faults = [
    ...[...endings.keys()]
      .filter((end) => !NORMAL_ENDINGS.includes(end))
      .map((end) => `a request ended with ${end}`),
    ...states.flatMap(({ unhandled }) => unhandled.slice(0, 3)),
    ...(states.some(({ inFlight }) => inFlight > 0) ? ['calls are still in flight'] : []),
    ...(growths.some((mb = 0) => mb > MOST_GROWTH_MB) ? [`a heap grew by over ${MOST_GROWTH_MB} MB`] : []),
  ];
  if (faults.length > 0) throw new Error(`The soak failed: ${faults.join('; ')}`);
});
