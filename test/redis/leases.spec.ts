import { setTimeout as sleep } from 'node:timers/promises';
import { LEASE_MS } from '../../lib/redis/recipe.js';
import { attempt, batchesOf, burst, flushed, hold, isUp, until, useFleet } from './fleet.js';

const fleet = useFleet();
const atOnce = (count: number) => ({ flow: [{ count, grade: 'concurrency' }] as any });

async function leases(): Promise<number> {
  const [key] = await fleet.redis.call('keys', '*{r}*:');
  return key ? fleet.redis.call('zcard', key) : 0;
}

it('shares the places between instances', async () => {
  const instances = await fleet.start(3, atOnce(4));
  const decisions = await Promise.all(
    instances.flatMap((each) => Array.from({ length: 20 }, () => hold(each))),
  );
  expect(decisions.filter(({ admitted }) => admitted)).toHaveLength(4);
});

it.each(['success', 'error', 'ignored', 'cancelled'])('frees a place at once on %s', async (outcome) => {
  const [a, b] = await fleet.start(2, atOnce(1));
  const running = await hold(a!);
  expect(await attempt(b!)).toMatchObject({ kind: 'flow', retryAfterMs: undefined });
  running.exit(outcome);
  await flushed(a!);
  expect(await attempt(b!)).toBeUndefined();
});

it('lets one caller use its place again and again', async () => {
  const [a] = await fleet.start(1, atOnce(1));
  for (let i = 0; i < 200; i++) expect(await attempt(a!)).toBeUndefined();
});

it('keeps the place of a call that outlasts its lease', async () => {
  const [a, b] = await fleet.start(2, atOnce(1));
  await hold(a!);
  await sleep(LEASE_MS + 500);
  expect(await burst(b!, 1)).toBe(0);
});

it('enters running calls again once Redis has been emptied', async () => {
  const [a] = await fleet.start(1, atOnce(5));
  await Promise.all([hold(a!), hold(a!)]);
  await fleet.redis.call('flushall');
  await until(async () => (await leases()) === 2);
});

it('enters the calls that began during an outage, and frees them when they end', async () => {
  const [a] = await fleet.start(1, atOnce(3));
  const before = await hold(a!);
  await fleet.redis.kill();
  await until(() => !isUp(a!));
  const during = [await hold(a!), await hold(a!), await hold(a!)];
  expect(during.map(({ admitted }) => admitted)).toEqual([true, true, false]);
  before.exit();

  await fleet.redis.restart();
  await until(async () => (await leases()) === 2);
  for (const entry of during.slice(0, 2)) entry.exit();
  await flushed(a!);
  expect(await leases()).toBe(0);
});

it('renews many leases a batch at a time, so that decisions get in between', async () => {
  const [a] = await fleet.start(1, atOnce(5000));
  await Promise.all(Array.from({ length: 4500 }, () => hold(a!)));
  await fleet.redis.call('flushall');
  await until(async () => (await leases()) === 4500);

  const send = (a!.cluster as any).parts.scripts.runDecide;
  const underWay = { now: 0, most: 0, done: 0 };
  batchesOf(a!).mockImplementation(async (...args) => {
    underWay.most = Math.max(underWay.most, ++underWay.now);
    const reply = await send(...args);
    underWay.now--;
    underWay.done++;
    return reply;
  });
  await until(() => underWay.done >= 5);
  // On a slow machine, a round may begin before the last batch of the one before is answered.
  expect(underWay.most).toBeLessThanOrEqual(2);
});
