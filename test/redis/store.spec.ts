import { Controller, Get, Injectable } from '@nestjs/common';
import { Redis } from 'ioredis';
import { SentinelResource } from 'nestjs-sentinel';
import { BlockException, Sentinel } from 'nestjs-sentinel/core';
import { redisStore } from 'nestjs-sentinel/redis';
import { startApp } from '../support/app.js';
import { attempt, burst, flushed, HOUR, PATIENT, shared, until, useFleet } from './fleet.js';

const fleet = useFleet();
const rules = { flow: [{ count: 3, durationInSec: HOUR }] as any };
const connections = async () =>
  String(await fleet.redis.call('client', 'list'))
    .trim()
    .split('\n').length - 1;

it.each([
  [undefined, {}, 'needs a redis:// or rediss:// URL or an ioredis client, got undefined'],
  ['secret@localhost:6379', {}, /got other text$/],
  [{ host: 'localhost' }, {}, 'got object'],
  ['redis://127.0.0.1', { timeoutMs: 0 }, /timeoutMs must be above 0.*0/],
  ['redis://127.0.0.1', { instances: 1.5 }, 'instances must be a whole number'],
  ['redis://127.0.0.1', { prefix: 'a{}' }, 'turns off hash tags'],
  ['redis://127.0.0.1', { timeout: 5 }, '"timeout"'],
])('names the fault in %j, %j', (target: any, options: any, message) => {
  expect(() => redisStore(target, options)).toThrow(message);
});

it('tells a URL from a store', () => {
  expect(() => new Sentinel({ cluster: 'redis://127.0.0.1' as any })).toThrow('cluster must be a store');
});

it('connects only once a rule needs it, and disconnects on close', async () => {
  const a = fleet.boot({ flow: [{ count: 3, clusterMode: false }] as any });
  await a.cluster!.ready();
  expect([a.cluster!.health().state, await connections()]).toEqual(['idle', 0]);
  a.loadRules(shared(rules));
  await a.cluster!.ready();
  expect([a.cluster!.health().state, await connections()]).toEqual(['up', 1]);
  await a.close();
  await until(async () => (await connections()) === 0);
});

it.each([
  {},
  { lazyConnect: true },
  { keyPrefix: 'app:' },
  { enableOfflineQueue: false },
  { enableAutoPipelining: true },
  { stringNumbers: true },
])('works with, and leaves open, a client with %j', async (options) => {
  const client = new Redis(fleet.redis.url, { disconnectTimeout: 0, ...options });
  const instances = [1, 2].map(() => fleet.boot(rules, { to: client }));
  expect(await burst(instances, 10)).toBe(3);
  for (const each of instances) await each.close();
  expect(await client.ping()).toBe('PONG');
  expect(client.listenerCount('ready') + client.listenerCount('close')).toBe(
    new Redis({ lazyConnect: true }).listenerCount('close'),
  );
  client.disconnect();
});

it.each(['', 'äpp:'])(
  'counts a key alike from a URL and from a client, with keyPrefix %j',
  async (keyPrefix) => {
    const client = new Redis(fleet.redis.url, { disconnectTimeout: 0, keyPrefix });
    const perKey = { paramFlow: [{ paramIdx: 0, count: 3, durationInSec: HOUR }] as any };
    const byUrl = fleet.boot(perKey, { to: `${fleet.redis.url}?keyPrefix=${encodeURIComponent(keyPrefix)}` });
    const byClient = fleet.boot(perKey, { to: client });
    for (const key of ['plain', 'Zoë 🙂', '\r\n$4\r\nPING\r\n', '\ud800']) {
      const options = { args: [key] };
      const passed = [];
      for (const each of [byUrl, byClient, byUrl, byUrl, byClient])
        passed.push(await burst(each, 1, options));
      expect(passed).toEqual([1, 1, 1, 0, 0]);
    }
    expect([...byUrl.notes, ...byClient.notes]).toEqual([]);
    await byClient.close();
    client.disconnect();
  },
);

it('keeps calls waiting for Redis when one that travels with them does not wait', async () => {
  const [a] = await fleet.start(1, rules);
  const [b] = await fleet.start(1, rules);
  await burst(b!, 3);
  (a!.enter('r') as any).confirmation.forgo();
  expect(await burst(a!, 5)).toBe(0);
});

it('counts a call once that closing refuses while Redis decides it', async () => {
  const [a] = await fleet.start(1, rules);
  const calls = [attempt(a!), attempt(a!, { signal: new AbortController().signal })];
  await a!.close();
  expect(await Promise.all(calls)).toMatchObject([{ kind: 'system' }, { kind: 'system' }]);
  expect(a!.resource('r').totals).toMatchObject({ passed: 0, refused: { system: 2 } });
});

it('makes an instance of each engine that is given the same store', async () => {
  const cluster = redisStore(fleet.redis.url, PATIENT);
  const passed = [];
  for (let boot = 0; boot < 3; boot++) {
    const sentinel = new Sentinel({ cluster });
    sentinel.loadRules(shared(rules));
    passed.push(await burst(sentinel, 2));
    await sentinel.close();
  }
  expect(passed).toEqual([2, 1, 0]);
});

it('is the whole cluster when there is no store, and says so once', async () => {
  const sentinel = new Sentinel();
  const warnings: string[] = [];
  sentinel.notices.subscribe((notice) => notice.type === 'warning' && warnings.push(notice.message));
  for (let i = 0; i < 2; i++) sentinel.loadRules(shared(rules));
  expect(await burst(sentinel, 10)).toBe(3);
  expect(warnings).toEqual([expect.stringContaining('this instance is the whole cluster')]);
});

it('limits a route across Nest apps, with the cluster’s figures in its headers', async () => {
  @Controller()
  class Shop {
    @Get('buy')
    @SentinelResource({ flowRules: [{ count: 3, durationInSec: HOUR, clusterMode: true }] })
    buy() {
      return 'bought';
    }
  }
  const options = { cluster: redisStore(fleet.redis.url, PATIENT), headers: true };
  const apps = [
    await startApp({ controllers: [Shop], options }),
    await startApp({ controllers: [Shop], options }),
  ];
  expect(apps.map(({ sentinel }) => sentinel.cluster!.health().state)).toEqual(['up', 'up']);
  const seen = [];
  for (let i = 0; i < 5; i++) {
    const response = await fetch(`${apps[i % 2]!.url}/buy`);
    seen.push(`${response.status} ${/r=\d+/.exec(response.headers.get('ratelimit') ?? '')}`);
  }
  expect(seen).toEqual(['200 r=2', '200 r=1', '200 r=0', '429 r=0', '429 r=0']);
});

it('holds a method that cannot wait to the instance’s share of a pattern rule', async () => {
  @Injectable()
  class Prices {
    @SentinelResource()
    of(): number {
      return 7;
    }
  }
  const cluster = redisStore(fleet.redis.url, PATIENT);
  const everything = shared({ flow: [{ ...rules.flow[0], resource: '*' }] });
  const { app, sentinel } = await startApp({ providers: [Prices], options: { cluster, rules: everything } });
  for (let i = 0; i < 3; i++) expect(app.get(Prices).of()).toBe(7);
  expect(() => app.get(Prices).of()).toThrow(BlockException);
  await flushed(sentinel);
  expect(sentinel.resource('Prices.of').totals).toMatchObject({ passed: 3, refused: { flow: 1 } });
});
