import { setTimeout as sleep } from 'node:timers/promises';
import { inspect } from 'node:util';
import { Redis } from 'ioredis';
import { Redis as Redis5 } from 'ioredis5';
import { redisSource } from 'nestjs-sentinel/redis';
import { ManualClock } from 'nestjs-sentinel/testing';
import { followSources } from '../../lib/sources/follow-sources.js';
import { RedisServer } from '../support/redis-server.js';
import {
  attempt,
  burst,
  flushed,
  hold,
  HOUR,
  isUp,
  shared,
  until,
  useFleet,
  type Instance,
} from './fleet.js';

const fleet = useFleet();
const hourly = (count: number, more = {}) => ({ flow: [{ count, durationInSec: HOUR, ...more }] as any });
const BRISK = { timeoutMs: 400 };
const typesOf = ({ notes }: Instance) => notes.map(({ type }) => type);
const clients: { disconnect(): void }[] = [];

function clientOf(Client: any, options = {}): Redis {
  const client = new Client(fleet.redis.url, { disconnectTimeout: 0, ...options }).on(
    'error',
    () => undefined,
  );
  clients.push(client);
  return client;
}

afterEach(() => clients.splice(0).forEach((client) => client.disconnect()));

function stall(ms: number): void {
  Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
}

describe.each([
  ['a URL', () => fleet.redis.url],
  ['an ioredis 6 client', () => clientOf(Redis)],
  ['an ioredis 5 client', () => clientOf(Redis5)],
])('given %s', (_name, target) => {
  it.each([
    ['killed', () => fleet.redis.kill(), () => fleet.redis.restart()],
    ['frozen', () => fleet.redis.freeze(), () => fleet.redis.thaw()],
  ])(
    'four instances enforce their shares while Redis is %s, and return by themselves',
    async (_how, fail, mend) => {
      const instances = await fleet.start(4, hourly(100), { ...BRISK, to: target() });
      await fail();
      for (const each of instances) expect(await burst(each, 100)).toBe(25);
      // No call waits again.
      for (const each of instances) expect(each.enter('r', { cost: 0 })).toMatchObject({ running: true });
      await sleep(600);
      expect(instances.map(typesOf)).toEqual(Array(4).fill(['fault']));

      await mend();
      await until(() => instances.every(isUp));
      // Nothing that was sent, or decided, in the outage is charged afterwards.
      expect(await burst(instances[0]!, 200)).toBe(100);
      expect(instances.map(typesOf)).toEqual(Array(4).fill(['fault', 'recovery']));
      expect(instances[0]!.cluster!.health().instances).toBe(4);
    },
  );

  it('a lost script is sent again, with no fault', async () => {
    const [a] = await fleet.start(1, hourly(5), { to: target() });
    expect(await burst(a!, 2)).toBe(2);
    await fleet.redis.call('script', 'flush');
    expect(await burst(a!, 9)).toBe(3);
    expect(a!.notes).toEqual([]);
  });
});

describe('the share', () => {
  async function withoutRedis(count: number, rules: any, before?: (first: Instance) => Promise<unknown>) {
    const instances = await fleet.start(count, rules);
    await before?.(instances[0]!);
    await fleet.redis.kill();
    await until(() => !instances.some(isUp));
    return instances[0]!;
  }

  it.each([
    ['of a token bucket includes its burst', hourly(20, { burstCount: 8 }), 7],
    ['of a count for each instance is that count', hourly(20, { clusterConfig: { thresholdType: 0 } }), 20],
    ['of less than a call is a call now and then', hourly(2), 1],
    ['of each other origin is divided too', hourly(8, { limitApp: 'other' }), 2],
    ['of a key is its full count', { paramFlow: [{ paramIdx: 0, count: 5, durationInSec: HOUR }] }, 5],
    ['of concurrency is at least one call', { flow: [{ count: 2, grade: 'concurrency' }] }, 1],
  ])('%s', async (_name, rules, passes) => {
    const a = await withoutRedis(4, rules);
    const decisions = await Promise.all(
      Array.from({ length: 50 }, () => hold(a, { origin: 'o', args: ['k'] })),
    );
    expect(decisions.filter(({ admitted }) => admitted)).toHaveLength(passes);
  });

  it('starts from what the instance has spent, not from a new allowance', async () => {
    const a = await withoutRedis(2, hourly(20), (first) => burst(first, 6));
    expect(a.quotas(await hold(a))).toMatchObject([{ limit: 10, remaining: 3 }]);
    expect(await burst(a, 20)).toBe(3);
  });

  it.each(['default', 'other'])(
    'counts the running calls that Redis admitted beyond it (%s)',
    async (limitApp) => {
      const web = { origin: 'web' };
      const a = await withoutRedis(
        2,
        { flow: [{ count: 10, grade: 'concurrency', limitApp }] },
        async (first) => {
          const running = await Promise.all(Array.from({ length: 9 }, () => hold(first, web)));
          for (const entry of running.slice(0, 5)) entry.exit();
        },
      );
      expect([(await hold(a, web)).admitted, (await hold(a, web)).admitted]).toEqual([true, false]);
    },
  );

  it('counts the calls in the window that Redis admitted beyond it', async () => {
    const a = await withoutRedis(2, hourly(20), (first) => burst(first, 15));
    a.loadRules(shared(hourly(40)));
    expect(await burst(a, 20)).toBe(5);
  });

  it('decides a call that cannot wait for Redis, which is charged all the same', async () => {
    const [a, b] = await fleet.start(2, { flow: [...hourly(6).flow, { count: 50, grade: 'concurrency' }] });
    const ran = Array.from({ length: 20 }, () => {
      const entry = a!.enter('r') as any;
      const started = entry.confirmation.forgo() === undefined && entry.start();
      entry.exit();
      return started;
    });
    await flushed(a!);
    await flushed(a!);
    expect(ran.filter(Boolean)).toHaveLength(3);
    expect(a!.resource('r').totals).toMatchObject({ passed: 3, refused: { flow: 17 } });
    expect(await fleet.redis.call('scan', 0, 'match', '*{r}*', 'count', 99, 'type', 'zset')).toEqual([
      '0',
      [],
    ]);
    expect(await burst(b!, 20)).toBe(3);
  });

  it('keeps its counters when the threshold changes', async () => {
    const a = await withoutRedis(2, hourly(20));
    expect(await burst(a, 20)).toBe(10);
    a.loadRules(shared(hourly(30)));
    expect(await burst(a, 20)).toBe(5);
  });

  it.each([
    ['dead', () => fleet.redis.kill(), /ECONNREFUSED/],
    ['frozen', () => fleet.redis.freeze(), /no answer/],
    ['locked', () => fleet.redis.call('config', 'set', 'requirepass', 'other'), /NOAUTH/],
  ])('is by the instances option if Redis is %s from the start', async (_name, fail, cause) => {
    await fail();
    const a = fleet.boot(hourly(100), { ...BRISK, instances: 5, engine: { clock: new ManualClock() } });
    expect(await burst(a, 100)).toBe(20);
    await a.cluster!.ready();
    expect(a.notes).toMatchObject([
      { type: 'fault', source: 'redisStore', message: expect.stringMatching(cause) },
    ]);
    expect(a.cluster!.health()).toMatchObject({ state: 'down', instances: 5 });
  });
});

it('an emptied Redis draws one warning, and the instances are not forgotten', async () => {
  const instances = await fleet.start(3, hourly(9));
  await fleet.redis.call('flushall');
  expect(await burst(instances, 10)).toBe(9);
  await until(() => {
    expect(instances.map((each) => each.cluster!.health().instances)).toEqual([3, 3, 3]);
    return instances.every(({ notes }) => notes.length > 0);
  });
  expect(instances.map(typesOf)).toEqual(Array(3).fill(['warning']));
});

it.each([
  ['is out of memory', ['config', 'set', 'maxmemory', 1], ['config', 'set', 'maxmemory', 0]],
  [
    'takes no writes',
    ['config', 'set', 'min-replicas-to-write', 1],
    ['config', 'set', 'min-replicas-to-write', 0],
  ],
])('a Redis that %s is one outage', async (_name, fail: any, mend: any) => {
  const [a] = await fleet.start(2, hourly(10));
  await fleet.redis.call(...(fail as [string]));
  expect(await burst(a!, 10)).toBe(5);
  await sleep(800);
  await fleet.redis.call(...(mend as [string]));
  await until(() => isUp(a!));
  expect(typesOf(a!)).toEqual(['fault', 'recovery']);
});

it('a Redis that has become a read-only replica is one outage', async () => {
  const primary = await RedisServer.start();
  try {
    const [a] = await fleet.start(2, hourly(10));
    await fleet.redis.call('replicaof', '127.0.0.1', primary.port);
    expect(await burst(a!, 10)).toBe(5);
    await sleep(800);
    await fleet.redis.call('replicaof', 'no', 'one');
    await until(() => isUp(a!));
    expect(typesOf(a!)).toEqual(['fault', 'recovery']);
  } finally {
    await primary.stop();
  }
});

it('a Redis that answers probes and fails decisions is tried ever more rarely', async () => {
  const [a] = await fleet.start(1, hourly(1e6));
  await fleet.redis.call('acl', 'setuser', 'default', '-getrange');
  const faultTimes: number[] = [];
  a!.notices.subscribe(({ type }) => type === 'fault' && faultTimes.push(performance.now()));
  await until(async () => {
    expect(await attempt(a!)).toBeUndefined();
    return faultTimes.at(-1)! - faultTimes.at(-2)! > 900;
  });
});

it('a password that Redis quotes back appears in no event', async () => {
  const server = await RedisServer.start('--rename-command', 'HELLO', '', '--rename-command', 'AUTH', '');
  try {
    const to = server.url.replace('//', '//:hunter2@');
    const a = fleet.boot(hourly(1), { to });
    const sources = followSources(a, [redisSource(to)]);
    await Promise.all([a.cluster!.ready(), sources.ready]);
    sources.stop();
    expect(a.notes.map(({ message }) => message)).toEqual(
      Array(2).fill(expect.stringContaining('unknown command')),
    );
    expect(inspect([a.notes, a.cluster!.health()], { depth: 9 })).not.toContain('hunter2');
  } finally {
    await server.stop();
  }
});

it('a password appears in no event', async () => {
  await fleet.redis.call('config', 'set', 'requirepass', 'right');
  const a = fleet.boot(hourly(1), { to: fleet.redis.url.replace('//', '//:hunter2@') });
  await a.cluster!.ready();
  expect(a.notes[0].message).toMatch(/WRONGPASS/);
  expect(JSON.stringify([a.notes, a.cluster!.health()])).not.toContain('hunter2');
});

describe('a stall of the event loop is not an outage', () => {
  it.each(['before the calls are sent', 'while the reply is on its way', 'while the connection is made'])(
    '%s',
    async (when) => {
      const settings = [hourly(6), { ...BRISK, instances: 3 }] as const;
      const a = when.includes('connection')
        ? fleet.boot(...settings)
        : (await fleet.start(3, ...settings))[0]!;
      const passed = burst(a, 10);
      if (!when.includes('before')) await new Promise(setImmediate);
      stall(1500);
      expect(await passed).toBe(6);
      expect(a.notes).toEqual([]);
    },
  );

  it('between setting the deadline and sending', async () => {
    const client = clientOf(Redis);
    const [a] = await fleet.start(3, hourly(6), { ...BRISK, to: client });
    const send = client.sendCommand.bind(client);
    jest.spyOn(client, 'sendCommand').mockImplementation((command) => {
      if (command.args.some(Buffer.isBuffer)) {
        stall(800);
        jest.restoreAllMocks();
      }
      return send(command);
    });
    expect(await burst(a!, 10)).toBe(6);
    expect(a!.notes).toEqual([]);
  });
});

it('a refund that the client sends twice counts once', async () => {
  const client = clientOf(Redis) as any;
  const [a] = await fleet.start(1, hourly(5, { controlBehavior: 'token-bucket' }), { to: client });
  await burst(a!, 3);
  const entry = a!.enter('r') as any;
  await entry.confirmation;
  const send = client.sentinelDecideBuffer.bind(client);
  jest
    .spyOn(client, 'sentinelDecideBuffer')
    .mockImplementationOnce((...args) => send(...args).then(() => send(...args)));
  entry.exit('cancelled');
  await flushed(a!);
  await flushed(a!);
  expect(await burst(a!, 5)).toBe(2);
});

it('does not make a call wait for a frozen Redis once it is refused by closing, or forgoes the answer', async () => {
  const [a] = await fleet.start(1, hourly(5), { timeoutMs: 600_000 });
  fleet.redis.freeze();
  const calls = [attempt(a!), attempt(a!)];
  const { confirmation } = a!.enter('r') as any;
  const answer = confirmation.then((refusal) => refusal ?? 'passed');
  confirmation.forgo();
  expect(await answer).toBe('passed');
  void a!.close();
  expect(await Promise.all(calls)).toMatchObject([{ kind: 'system' }, { kind: 'system' }]);
});

it('closes while Redis is frozen, and lets go of the calls that wait for it', async () => {
  const [a] = await fleet.start(1, hourly(5), BRISK);
  fleet.redis.freeze();
  const waiting = attempt(a!);
  await new Promise(setImmediate);
  await a!.close();
  expect(await waiting).toMatchObject({ kind: 'system' });
  expect(a!.cluster!.health().state).toBe('closed');
});
