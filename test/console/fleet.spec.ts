import { Cluster, Redis } from 'ioredis';
import { Sentinel } from 'nestjs-sentinel';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { redisStore } from 'nestjs-sentinel/redis';
import { afterTest, compileApp, until } from '../support/app';
import { LOOPBACK, RedisServer } from '../support/redis-server';
import { limitOf, PRODUCTS, startConsole, TOKEN, type ConsoleApp } from './console-app';

const KEY = 'sentinel:console:{edits}';

let redis: RedisServer;
beforeEach(async () => {
  const server = (redis = await RedisServer.start());
  afterTest(() => server.stop());
});

const instance = (urlOrClient: any = redis.url, options?: object) =>
  startConsole({ options: { cluster: redisStore(urlOrClient, options) } });
const storeState = async (app: ConsoleApp) => (await app.read('status')).store.state;

async function pair(first?: unknown, second?: unknown) {
  const apps = [await instance(first), await instance(second)] as const;
  for (const app of apps) await until(async () => (await app.read('status')).instances === 2);
  return apps;
}

describe('consoles that share a Redis', () => {
  it('give an edit and a forced breaker to every instance, and to one that starts later', async () => {
    const [a, b] = await pair();
    await a.putRules(limitOf(1));
    await a.send('PUT', 'breakers', { resource: 'stock', state: 'open' });
    await until(async () => (await b.get('/stock')).status === 503);
    expect(b.limits()).toEqual([1]);
    expect(await b.read('breakers')).toMatchObject([{ breakers: [{ instances: { open: 2 } }] }]);

    await Promise.all([a.app.close(), b.app.close()]);
    const later = await instance();
    expect(await later.statuses('/products', 2)).toEqual([200, 429]);
    expect((await later.get('/stock')).status).toBe(503);
    expect(await later.read('changes')).toHaveLength(2);
    expect(await later.read('status')).toMatchObject({ silent: 0 });
  });

  it('keep a rule whose key is a function turned off after a restart', async () => {
    const key = (request: any) => request.ip;
    const rule = { resource: PRODUCTS, count: 0 };
    const start = () =>
      startConsole({ options: { cluster: redisStore(redis.url), rules: { paramFlow: [{ ...rule, key }] } } });
    await (await start()).putRules({ paramFlow: [{ ...rule, key: String(key), enabled: false }] });
    expect((await (await start()).get('/products')).status).toBe(200);
  });

  it('reach a worker that serves no HTTP', async () => {
    const imports = [SentinelConsoleModule.forRoot({ token: TOKEN })];
    const { module } = await compileApp({ imports, options: { cluster: redisStore(redis.url) } });
    afterTest(() => module.close());
    await module.init();
    await (await instance()).putRules(limitOf(0, 'job'));
    await until(() => !module.get(Sentinel).enter('job').admitted);
  });

  it('let only one of two instances save over the same edits', async () => {
    const apps = await pair();
    for (let round = 0; round < 5; round++) {
      const etag = (await apps[round % 2].send('GET', 'rules')).headers.get('etag')!;
      const replies = await Promise.all(apps.map((app, i) => app.putRules(limitOf(round * 2 + i), etag)));
      expect(replies.map(({ status }) => status).sort()).toEqual([200, 412]);
      const winner = replies.find(({ status }) => status === 200)!.body;
      for (const app of apps) expect(await app.read('rules')).toEqual(winner);
    }
  });

  it('add up traffic, callers and percentiles', async () => {
    const [a, b] = await pair();
    for (const [app, calls, ms] of [
      [a, 90, 20],
      [b, 10, 300],
    ] as const) {
      const entries = Array.from(
        { length: calls },
        () => app.sentinel.enter('job', { origin: 'cron' }) as any,
      );
      await app.clock.advance(ms);
      for (const entry of entries) entry.exit();
      await app.clock.advance(1000);
    }
    const figures = { passed: 100, meanMs: 48, p50Ms: 20.56, p99Ms: 340 };
    expect(await a.read('traffic?resource=job')).toMatchObject([figures]);
    expect(await b.read('resources')).toContainEqual(expect.objectContaining({ name: 'job', ...figures }));
    expect((await b.read('callers')).origins).toEqual([
      { resource: 'job', name: 'cron', passed: 100, refused: 0 },
    ]);
  });

  it('keep apart from an app with another prefix or database', async () => {
    const others = [await instance(redis.url, { prefix: 'other:' }), await instance(`${redis.url}/1`)];
    await (await instance()).putRules(limitOf(1));
    for (const app of others) {
      expect(await app.read('rules')).toEqual({});
      expect((await app.read('status')).instances).toBe(1);
    }
  });

  it('work on users’ own clients, and on Redis Cluster', async () => {
    const nodes = await RedisServer.startCluster();
    afterTest(() => Promise.all(nodes.map((node) => node.stop())));
    const makers = [
      () => new Redis(redis.url, { keyPrefix: 'app:', enableOfflineQueue: false }),
      () => new Cluster([{ host: LOOPBACK, port: nodes[0].port }]),
    ];
    for (const make of makers) {
      const clients = [make(), make()];
      afterTest(() => clients.forEach((client) => client.disconnect()));
      const [a, b] = await pair(...clients);
      expect((await a.putRules(limitOf(1))).status).toBe(200);
      await until(() => b.limits()[0] === 1);
    }
  });
});

describe('when Redis fails', () => {
  it.each([
    ['emptied', () => redis.call('flushall')],
    ['restarted', () => redis.restart()],
  ])('the edits are written back once it is %s', async (_how, lose) => {
    const [a, b] = await pair();
    await a.putRules(limitOf(1));
    await until(() => b.limits()[0] === 1);
    await lose();
    await until(() => redis.call('exists', KEY));
    expect([a, b, await instance()].map((app) => app.limits())).toEqual([[1], [1], [1]]);
    await until(async () => (await a.read('status')).instances === 3);
  });

  it('an older copy does not undo a later edit, even one that removed a rule', async () => {
    const app = await instance();
    await app.putRules(limitOf(1));
    const backup = await redis.call('hgetall', KEY);
    await app.putRules({});
    await redis.call('hset', KEY, ...(Array.isArray(backup) ? backup : Object.entries(backup).flat()));
    expect(await app.read('rules')).toEqual({});
    expect((await instance()).limits()).toEqual([100]);
  });

  it('an edit made on the empty Redis by a new instance is joined with the old ones', async () => {
    const old = await instance();
    await old.putRules({ flow: [...limitOf(1).flow, ...limitOf(2, 'stock').flow] });
    const fresh = await instance(redis.url, { prefix: 'fresh:' });
    await fresh.clock.advance(1000);
    await fresh.putRules({ flow: [...limitOf(3).flow, ...limitOf(4, 'price').flow] });
    await fresh.app.close();
    await redis.call('rename', 'fresh:console:{edits}', KEY);

    await old.read('rules');
    for (const app of [old, await instance()]) {
      expect([PRODUCTS, 'stock', 'price'].map((resource) => app.limits(resource))).toEqual([[3], [2], [4]]);
    }
  });

  it.each([
    ['dead', () => redis.kill(), () => redis.restart()],
    ['frozen', () => redis.freeze(), () => redis.thaw()],
  ])('the console stays readable while it is %s, and refuses edits', async (_how, fail, recover) => {
    const [a] = await pair();
    await a.putRules(limitOf(1));
    await fail();
    await until(async () => (await storeState(a)) === 'down');
    const refused = await a.putRules(limitOf(2));
    expect([refused.status, refused.body.message]).toEqual([
      503,
      expect.stringContaining('Nothing was changed'),
    ]);
    expect(await a.read('rules')).toEqual(limitOf(1));
    expect(await a.read('status')).toMatchObject({ silent: 1 });

    await recover();
    await until(async () => (await storeState(a)) === 'up');
    expect(a.limits()).toEqual([1]);
    expect((await a.putRules(limitOf(2))).status).toBe(200);
  });

  it('the app boots without it', async () => {
    await redis.kill();
    const app = await instance();
    expect(await storeState(app)).toBe('down');
    expect((await app.get('/products')).status).toBe(200);
  });
});

describe('the stored format', () => {
  const change = {
    revision: 'r1',
    atMs: 1,
    by: '10.0.0.7',
    before: [],
    after: [],
    unlisted: 0,
    breakers: [],
  };
  const edits = {
    rules: limitOf(3),
    breakers: [{ resource: 'stock', state: 'open' }],
    lineage: ['r1'],
    changes: [change],
  };

  it('version 1 opens', async () => {
    await redis.call('hset', KEY, 'version', '1', 'revision', 'r1', 'edits', JSON.stringify(edits));
    const app = await instance();
    expect(app.limits()).toEqual([3]);
    expect((await app.get('/stock')).status).toBe(503);
  });

  it('rules that a deploy has outdated can be removed one at a time', async () => {
    const flow = [1, 60].map((period) => ({
      resource: 'price',
      count: 1,
      controlBehavior: 'queue',
      durationInSec: period,
    }));
    await redis.call(
      'hset',
      KEY,
      'version',
      '1',
      'revision',
      'r1',
      'edits',
      JSON.stringify({ ...edits, rules: { flow } }),
    );
    const app = await instance();
    expect((await app.putRules({ flow: [flow[1]] })).status).toBe(200);
    expect((await app.putRules({ flow })).status).toBe(400);
  });

  it.each([
    ['a newer version', '2', JSON.stringify(edits)],
    [
      'a rule with a field from a newer release',
      '1',
      JSON.stringify({ ...edits, rules: { flow: [{ resource: 'a', count: 1, novel: 1 }] } }),
    ],
    ['damaged text', '1', '{"rules":'],
  ])('%s is reported, and never overwritten', async (_what, version, text) => {
    const app = await instance();
    await app.putRules(limitOf(1));
    await redis.call('hset', KEY, 'version', version, 'revision', 'r1', 'edits', text);

    const refused = await app.putRules(limitOf(2));
    expect([refused.status, refused.body.message]).toEqual([409, expect.stringContaining(KEY)]);
    expect(await storeState(app)).toBe('unreadable');
    expect(app.logs.filter((line) => line.includes(KEY))).toHaveLength(1);
    expect(app.limits()).toEqual([1]);
    expect(await redis.call('hget', KEY, 'edits')).toBe(text);
  });
});
