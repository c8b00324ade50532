import { execFile } from 'node:child_process';
import { join } from 'node:path';
import { promisify } from 'node:util';
import { Controller, Get, Injectable, Query } from '@nestjs/common';
import { build } from 'esbuild';
import fc from 'fast-check';
import { defer, Observable } from 'rxjs';
import { SentinelResource } from 'nestjs-sentinel';
import { MODES, startApp, until } from '../support/app.js';

const RESOURCES = ['GET /', 'Work.promise', 'Work.stream'];
const pick = fc.nat(20);

const rule = fc.oneof(
  fc.record({ count: fc.nat(4) }),
  fc.record({ count: fc.nat(3), grade: fc.constant('concurrency') }),
  fc.record({
    count: fc.integer({ min: 1, max: 5 }),
    controlBehavior: fc.constant('queue'),
    maxQueueingTimeMs: fc.constant(3000),
  }),
);

const step = fc.oneof(
  { weight: 6, arbitrary: fc.record({ call: fc.constantFrom('route', 'promise', 'stream') }) },
  { weight: 2, arbitrary: fc.record({ finish: pick, fails: fc.boolean() }) },
  { weight: 2, arbitrary: fc.record({ cancel: pick }) },
  { weight: 2, arbitrary: fc.record({ advance: fc.nat(1500) }) },
  { weight: 1, arbitrary: fc.record({ rules: fc.array(rule, { maxLength: 2 }), breaker: fc.boolean() }) },
);

describe.each(MODES)('protect: %s', (protect) => {
  it('settles each call once and ends with none in flight, whatever mix of events comes', async () => {
    const started = new Map<number, number>();
    const running: ((fails: boolean) => void)[] = [];
    const work = (id: number) => {
      started.set(id, (started.get(id) ?? 0) + 1);
      return new Promise((resolve, reject) =>
        running.push((fails) => (fails ? reject(new Error('failed')) : resolve(id))),
      );
    };
    @Injectable()
    class Work {
      @SentinelResource()
      promise(id: number, _signal?: AbortSignal): Promise<unknown> {
        return work(id);
      }
      @SentinelResource({ fallback: () => 'recovered' })
      stream(id: number): Observable<unknown> {
        return defer(() => work(id));
      }
    }
    @Controller()
    class Shop {
      constructor(private readonly inner: Work) {}
      @Get()
      @SentinelResource()
      nested(@Query('id') id: string) {
        return this.inner.promise(Number(id));
      }
    }
    const { app, get, sentinel, clock, inFlight } = await startApp({
      controllers: [Shop],
      providers: [Work],
      options: { protect },
    });
    const service = app.get(Work);
    let nextId = 0;

    const begin = (way: string) => {
      const [id, abort] = [nextId++, new AbortController()];
      const call = { settled: 0, cancel: () => abort.abort() };
      const settle = () => void call.settled++;
      if (way === 'route') get(`/?id=${id}`, { signal: abort.signal }).then(settle, settle);
      else if (way === 'promise') service.promise(id, abort.signal).then(settle, settle);
      else {
        const subscription = service.stream(id).subscribe({ error: settle, complete: settle });
        call.cancel = () => void (subscription.closed || (subscription.unsubscribe(), settle()));
      }
      return call;
    };
    const load = (rules, breaker) =>
      sentinel.loadRules({
        flow: RESOURCES.flatMap((resource) => rules.map((each) => ({ resource, ...each }))),
        degrade: breaker
          ? [{ resource: '*', grade: 'error-count', count: 1, minRequestAmount: 1, timeWindow: 1 }]
          : [],
      });

    const property = fc.asyncProperty(
      fc.array(rule, { maxLength: 2 }),
      fc.array(step, { maxLength: 40, size: 'max' }),
      async (rules, steps) => {
        load(rules, false);
        const calls = [];
        for (const next of steps) {
          if ('call' in next) calls.push(begin(next.call));
          else if ('finish' in next) running.splice(next.finish % running.length, 1)[0]?.(next.fails);
          else if ('cancel' in next) calls.at(-1 - (next.cancel % 4))?.cancel();
          else if ('rules' in next) load(next.rules, next.breaker);
          await clock.advance('advance' in next ? next.advance : 0);
          expect(sentinel.resources().filter(({ meter }) => meter.inFlight < 0)).toEqual([]);
        }
        await until(async () => {
          await clock.advance(1000);
          for (const finish of running.splice(0)) finish(false);
          return inFlight() === 0 && calls.every(({ settled }) => settled > 0);
        });
        expect(calls.filter(({ settled }) => settled !== 1)).toEqual([]);
      },
    );
    await fc.assert(property, { seed: 20_270_104, numRuns: 60, endOnFailure: true });

    expect(new Set(started.values())).toEqual(new Set([1]));
    for (const { totals } of RESOURCES.map((name) => sentinel.resource(name))) {
      expect(Math.min(totals.queued, totals.errors, totals.refused.flow)).toBeGreaterThan(0);
    }
  });
});

it('keeps nothing of refused calls, and lets the process exit once the app has closed', async () => {
  // Built beside the Nest that is under test, so that the child finds that one.
  const outfile = join(require.resolve('@nestjs/core'), '../../../.cache/nestjs-sentinel/closing-app.mjs');
  const entryPoints = [join(__dirname, 'closing-app.ts')];
  await build({ entryPoints, outfile, bundle: true, packages: 'external', format: 'esm', platform: 'node' });

  const { stdout } = await promisify(execFile)(process.execPath, ['--expose-gc', outfile], {
    timeout: 25_000,
  });
  expect(JSON.parse(stdout)).toEqual({ timers: 0, storesKept: 0, queued: 'system' });
});
