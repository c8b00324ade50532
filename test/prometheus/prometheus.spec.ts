import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Controller, Get, Module } from '@nestjs/common';
import { Test } from '@nestjs/testing';
import { SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { SentinelPrometheusModule } from 'nestjs-sentinel/prometheus';
import { redisStore } from 'nestjs-sentinel/redis';
import { register, Registry } from 'prom-client';
import { BehaviorSubject, map } from 'rxjs';
import { MAX_RESOURCES } from '../../lib/core/resources.js';
import { tempFile } from '../sources/support.js';
import { afterTest, PLATFORMS, startApp, until, type AppSetup } from '../support/app.js';
import { RedisServer } from '../support/redis-server.js';

@Controller()
class Shop {
  @Get('products/:id')
  @SentinelResource({ flowRules: [{ count: 2 }] })
  find() {}
}

async function start(options: object = {}, setup: AppSetup = {}) {
  const registry = new Registry();
  const imports = [SentinelPrometheusModule.forRoot({ registry, ...options })];
  const app = await startApp({ controllers: [Shop], imports, ...setup });
  const call = (resource: string, outcome?: any) => {
    const entry = app.sentinel.enter(resource);
    if (entry.admitted) entry.exit(outcome);
  };
  return { ...app, registry, call, scrape: async () => samplesIn(await registry.metrics()) };
}

function samplesIn(text: string): Record<string, number> {
  const lines = text.split('\n').filter((line) => line.startsWith('sentinel_'));
  const samples = lines
    .map((line) => /^sentinel_(.*) (\S+)$/s.exec(line)!)
    .map(([, series, value]) => [series, Number(value)]);
  expect(new Set(samples.map(([series]) => series)).size).toBe(samples.length);
  return Object.fromEntries(samples);
}

const promtool = (args: string[], input = '') => execFileSync('promtool', args, { input, encoding: 'utf8' });

describe('SentinelPrometheusModule', () => {
  it.each([
    ['needs SentinelModule.forRoot()', () => [SentinelPrometheusModule.forRoot({ path: 'metrics' })]],
    ['SentinelPrometheusModule.forRoot(), not', () => [SentinelModule.forRoot(), SentinelPrometheusModule]],
  ])('stops the boot with "%s" when that call is forgotten', async (message, imports) => {
    await expect(Test.createTestingModule({ imports: imports() }).compile()).rejects.toThrow(message);
  });

  it('counts by route template, from zero, and scraping uses nothing up', async () => {
    const { get, scrape } = await start();
    const refused = 'calls_refused_total{resource="GET /products/:id",kind="flow"}';
    expect(await scrape()).toMatchObject({ [refused]: 0, 'rules{kind="flow"}': 1 });
    for (const id of [1, 2, 3, 4, 5]) await get(`/products/${id}`);
    const samples = await scrape();
    expect(samples).toMatchObject({ 'calls_passed_total{resource="GET /products/:id"}': 2, [refused]: 3 });
    expect(await scrape()).toMatchObject({ [refused]: 3 });
  });

  it('puts response times in cumulative buckets, in seconds', async () => {
    const { sentinel, clock, scrape } = await start();
    for (const ms of [5, 7, 70_000]) {
      const entry: any = sentinel.enter('a');
      await clock.advance(ms);
      entry.exit();
    }
    const bucket = (le: unknown) => `response_time_seconds_bucket{resource="a",le="${le}"}`;
    expect(await scrape()).toMatchObject({
      [bucket(0.001)]: 0,
      [bucket(0.005)]: 1,
      [bucket(0.01)]: 2,
      [bucket(10)]: 2,
      [bucket('+Inf')]: 3,
      'response_time_seconds_sum{resource="a"}': 70.012,
      'response_time_seconds_count{resource="a"}': 3,
    });
  });

  it('shows queues, failures, breakers and dry runs', async () => {
    const { sentinel, clock, call, scrape } = await start();
    await scrape();
    sentinel.loadRules({
      flow: [
        { resource: 'q', count: 10, controlBehavior: 'queue' },
        { resource: 'd', count: 0, dryRun: true },
      ],
      degrade: [{ resource: 'b', grade: 'error-count', count: 0, minRequestAmount: 1, timeWindow: 5 }],
    });
    call('q');
    const queued = sentinel.run('q', () => {});
    call('b', 'error');
    call('d');
    expect(await scrape()).toMatchObject({
      calls_waiting: 1,
      'calls_in_flight{resource="q"}': 1,
      'calls_failed_total{resource="b"}': 1,
      'breaker_state{resource="b"}': 2,
      'dry_run_refusals_total{resource="d"}': 1,
      'rules{kind="degrade"}': 1,
    });
    await clock.advance(100);
    await queued;
    expect(await scrape()).toMatchObject({ calls_waiting: 0, 'calls_queued_total{resource="q"}': 1 });
  });

  it('shows a source that was faulty from the start, and its recovery', async () => {
    const source = new BehaviorSubject<any>(new Error('down'));
    const { scrape } = await start({}, { options: { sources: [source] } });
    expect(await scrape()).toMatchObject({ 'source_faulty{source="sources[0]"}': 1 });
    source.next({});
    expect(await scrape()).toMatchObject({ 'source_faulty{source="sources[0]"}': 0 });
  });

  it('bounds its labels, and its counters do not fall when the engine forgets resources', async () => {
    const { call, clock, scrape, sentinel } = await start({ maxResources: 3 });
    for (let i = 0; i < MAX_RESOURCES - 1; i++) call(`old${i}`);
    await scrape();
    await clock.advance(2000);
    for (let i = 0; i < 50; i++) call(`new${i}`);
    expect(sentinel.resources().some(({ name }) => name === 'old0')).toBe(false);
    const passed = Object.entries(await scrape()).filter(([series]) => series.startsWith('calls_passed'));
    expect(Object.fromEntries(passed)).toEqual({
      'calls_passed_total{resource="GET /products/:id"}': 0,
      'calls_passed_total{resource="old0"}': 1,
      'calls_passed_total{resource="old1"}': 1,
      'calls_passed_total{resource="(other)"}': MAX_RESOURCES - 3 + 50,
    });
  });

  it('passes promtool with every family and odd names, and has all that the Grafana file asks for', async () => {
    const redis = await RedisServer.start();
    afterTest(() => redis.stop());
    const rules = {
      flow: [{ resource: 'shared', count: 1, clusterMode: true }],
      degrade: [{ resource: '*', count: 100, timeWindow: 1 }],
      system: [{ qps: 1000 }],
    };
    const sources = [new BehaviorSubject(new Error('down'))];
    const options = { rules, sources, cluster: redisStore(redis.url), clock: undefined };
    const { call, registry, scrape } = await start({}, { options });
    for (const name of [
      'a"b\\',
      'x\nup 1',
      'r\r',
      '库存',
      '\ud800',
      '\ud801',
      'n'.repeat(300),
      'n'.repeat(301),
    ])
      call(name);
    await until(async () => (await scrape()).cluster_up === 1);
    const text = Buffer.from(await registry.metrics()).toString();
    expect(promtool(['check', 'metrics'], text)).toBe('');
    expect(samplesIn(text)['calls_passed_total{resource="\ufffd"}']).toBe(2);

    const { panels } = JSON.parse(readFileSync(join(__dirname, '../../docs/grafana-dashboard.json'), 'utf8'));
    const queries: string[] = panels.flatMap(({ targets }: any) => targets.map(({ expr }: any) => expr));
    for (const name of queries.join().match(/sentinel_\w+/g)!)
      expect(text).toMatch(new RegExp(`^${name}[ {]`, 'm'));
    const recorded = queries.map((query, i) => ({
      record: `q${i}`,
      expr: query.replaceAll('$__rate_interval', '1m'),
    }));
    const file = tempFile('rules.yml', JSON.stringify({ groups: [{ name: 'grafana', rules: recorded }] }));
    expect(promtool(['check', 'rules', file])).toContain(`SUCCESS: ${queries.length} rules`);
  });

  it('follows the registry’s default labels, format and reset', async () => {
    const { registry, call } = await start();
    call('a');
    registry.setDefaultLabels({ app: 'shop' });
    registry.setContentType(Registry.OPENMETRICS_CONTENT_TYPE);
    registry.resetMetrics();
    expect(await registry.metrics()).toContain('\nsentinel_calls_passed_total{app="shop",resource="a"} 1\n');
  });

  it('uses the global registry by default, serves no route, and leaves it clean', async () => {
    const boot = () => startApp({ imports: [SentinelPrometheusModule.forRoot()] });
    const { app, get } = await boot();
    expect((await get('/metrics')).status).toBe(404);
    await expect(boot()).rejects.toThrow(/a registry of its own/);
    expect(await register.metrics()).toContain('sentinel_calls_waiting 0');
    await app.close();
    expect(register.getMetricsAsArray()).toEqual([]);
  });

  it('takes its registry from another module', async () => {
    @Module({ providers: [{ provide: Registry, useValue: new Registry() }], exports: [Registry] })
    class Monitoring {}
    const ours = SentinelPrometheusModule.forRootAsync({
      imports: [Monitoring],
      inject: [Registry],
      useFactory: (registry) => ({ registry }),
    });
    const { app } = await startApp({ imports: [ours] });
    expect(await app.get(Registry).metrics()).toContain('sentinel_rules');
  });

  it('stops the boot on a bad option', async () => {
    await expect(start({ registry: {} })).rejects.toThrow(/registry must be a prom-client Registry/);
  });

  it.each(PLATFORMS)(
    'serves the registry on %s, behind the app’s guards and outside all rules',
    async (platform) => {
      const { get } = await start(
        { path: 'metrics' },
        {
          platform,
          options: { rules: { flow: [{ resource: '*', count: 0 }], system: [{ qps: 0 }] } },
          prepare: (app) =>
            app
              .useGlobalGuards({ canActivate: (context: any) => context.getArgs()[0].headers.token === 't' })
              .useGlobalInterceptors({
                intercept: (_: any, next: any) => next.handle().pipe(map((data) => ({ data }))),
              }),
        },
      );
      expect((await get('/metrics')).status).toBe(403);
      const { status, headers, body } = await get('/metrics', { headers: { token: 't' } });
      expect(status).toBe(200);
      expect(headers.get('content-type')).toMatch(/^text\/plain;.*version=0.0.4/);
      expect(promtool(['check', 'metrics'], body)).toBe('');
      expect(body).not.toContain('GET /metrics');
    },
  );
});
