import { execFileSync, fork, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { burst, HOUR, PATIENT, shared, until, useFleet } from './fleet.js';

const fleet = useFleet();
const directory = mkdtempSync(join(tmpdir(), 'sentinel-instance-'));
const program = join(directory, 'instance.cjs');
const children: ChildProcess[] = [];

beforeAll(() => {
  const flags = [
    '--bundle',
    '--platform=node',
    '--packages=external',
    '--tsconfig=tsconfig.json',
    '--log-level=error',
  ];
  execFileSync(resolve('node_modules/.bin/esbuild'), [
    'test/redis/instance-process.ts',
    ...flags,
    `--outfile=${program}`,
  ]);
});
afterEach(() => children.splice(0).forEach((child) => child.kill('SIGKILL')));
afterAll(() => rmSync(directory, { recursive: true }));

async function start(rules: object, timeoutMs = PATIENT.timeoutMs): Promise<ChildProcess> {
  const child = fork(program, [fleet.redis.url, JSON.stringify(shared(rules)), `${timeoutMs}`], {
    execArgv: [],
    env: { NODE_PATH: resolve('node_modules') },
  });
  children.push(child);
  await once(child, 'message');
  return child;
}

const startThree = (rules: object) => Promise.all([1, 2, 3].map(() => start(rules)));

async function order(child: ChildProcess, ...message: unknown[]): Promise<any> {
  child.send(message);
  return (await once(child, 'message'))[0];
}

it('admits exactly 50 of 1,000 concurrent calls from three processes', async () => {
  const three = await startThree({ flow: [{ count: 50, durationInSec: HOUR }] });
  const passed = await Promise.all(three.map((child, i) => order(child, 'burst', i === 0 ? 334 : 333)));
  expect(passed.flat()).toHaveLength(50);
});

it('admits no more than 50 in any 1000 ms, across the edges of windows', async () => {
  const three = await startThree({ flow: [{ count: 50 }] });
  // One call opens the window, and the flood starts just before it leaves. A fixed window would admit 99 there.
  const first = await order(three[0]!, 'burst', 1);
  await sleep(800);
  const floods = await Promise.all(three.map((child) => order(child, 'flood', 3000)));
  const passed: number[][] = [...first, ...floods.flat()];

  // Each call was decided between its two times, however late its process was to hear of it.
  const surelyWithin = (from: number) =>
    passed.filter(([madeAt, heardAt]) => madeAt! >= from && heardAt! < from + 1000);
  expect(Math.max(...passed.map(([madeAt]) => surelyWithin(madeAt!).length))).toBeLessThanOrEqual(50);
  expect(passed.length).toBeGreaterThan(100);
});

it('frees the places of a process that has crashed, and stops counting it', async () => {
  const rules = { flow: [{ count: 1, grade: 'concurrency' }] as any };
  const doomed = await start(rules);
  await order(doomed, 'hold');
  const [survivor] = await fleet.start(1, rules);
  expect([await burst(survivor!, 1), survivor!.cluster!.health().instances]).toEqual([0, 2]);
  doomed.kill('SIGKILL');
  await until(async () => (await burst(survivor!, 1)) === 1);
  await until(() => survivor!.cluster!.health().instances === 1);
});

it.each([
  ['up', () => undefined],
  ['dead', () => fleet.redis.kill()],
  ['frozen', () => fleet.redis.freeze()],
])('lets the process exit after close, with Redis %s', async (_state, change) => {
  const child = await start({ flow: [{ count: 50 }] }, 400);
  await change();
  await order(child, 'burst', 5);
  await order(child, 'close');
  child.disconnect();
  expect(await once(child, 'exit')).toEqual([0, null]);
});
