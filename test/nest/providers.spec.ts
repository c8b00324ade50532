import { setImmediate as nextTurn } from 'node:timers/promises';
import { Controller, Get, Inject, Injectable, Module, Query, Scope } from '@nestjs/common';
import { LazyModuleLoader, NestFactory } from '@nestjs/core';
import { Interval, ScheduleModule } from '@nestjs/schedule';
import { Test } from '@nestjs/testing';
import {
  firstValueFrom,
  isObservable,
  lastValueFrom,
  Observable,
  of,
  retry,
  Subject,
  throwError,
  toArray,
} from 'rxjs';
import { BlockException, Sentinel, SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { ManualClock } from 'nestjs-sentinel/testing';
import { afterTest, compileApp, Gate, inFlightIn, MODES, startApp, until } from '../support/app.js';

const one = [{ count: 1 }];
const alone = [{ grade: 'concurrency', count: 1 }] as const;
const queue = [{ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 60_000 }] as const;

async function boot(provider, options = {}, providers = [provider]) {
  const { module, clock, logs } = await compileApp({ providers, options });
  afterTest(() => module.close());
  await module.init();
  const sentinel = module.get(Sentinel);
  const inFlight = () => inFlightIn(sentinel);
  return { module, clock, logs, sentinel, inFlight, service: await module.resolve<any>(provider) };
}

describe('a method keeps its shape', () => {
  it('a plain value, which is refused by a throw', async () => {
    @Injectable()
    class Prices {
      @SentinelResource({ flowRules: one })
      double(price: number): number {
        return price * 2;
      }
      @SentinelResource({ flowRules: [{ count: 0 }], blockHandler: (_, price) => price, returns: 'value' })
      half(price: number) {
        return price / 2;
      }
    }
    const { service } = await boot(Prices);
    expect(service.double(2)).toBe(4);
    expect(() => service.double(2)).toThrow(
      expect.objectContaining({
        kind: 'flow',
        resource: 'Prices.double',
        stack: expect.not.stringContaining(' at '),
      }),
    );
    expect(service.half(8)).toBe(8);
  });

  it('a promise, whatever the handler returns and even if the method throws at once', async () => {
    @Injectable()
    class Prices {
      @SentinelResource({ flowRules: [{ count: 0 }], blockHandler: (_, answer) => answer })
      async handled(_answer) {}
      @SentinelResource({ flowRules: one })
      throwing(): Promise<void> {
        throw new Error('at once');
      }
    }
    const { service, inFlight } = await boot(Prices);
    await expect(service.handled('value')).resolves.toBe('value');
    await expect(service.handled(of('stream'))).resolves.toBe('stream');
    await expect(service.throwing()).rejects.toThrow('at once');
    await expect(service.throwing()).rejects.toBeInstanceOf(BlockException);
    expect(inFlight()).toBe(0);
  });

  it('an Observable, each subscription to which is a call', async () => {
    let attempts = 0;
    @Injectable()
    class Prices {
      @SentinelResource({ flowRules: [{ count: 3 }], blockHandler: async () => 'busy' })
      watch(): Observable<unknown> {
        return ++attempts < 3 ? throwError(() => new Error('down')) : of(1, 2);
      }
    }
    const { service, inFlight } = await boot(Prices);
    const prices = service.watch();
    expect([isObservable(prices), attempts, inFlight()]).toEqual([true, 0, 0]);
    expect(await lastValueFrom(prices.pipe(retry(), toArray()))).toEqual([1, 2]);
    expect(await lastValueFrom(prices)).toBe('busy');
  });

  it.each(['value', 'observable'] as const)(
    'the promise of an async method that claims a %s',
    async (returns) => {
      const gate = new Gate();
      @Injectable()
      class Work {
        @SentinelResource({ flowRules: alone, returns })
        async slow() {
          await gate.wait();
        }
      }
      const { service, inFlight } = await boot(Work);
      const first = service.slow();
      expect(inFlight()).toBe(1);
      await expect(service.slow()).rejects.toBeInstanceOf(BlockException);
      gate.open();
      await first;
      expect(inFlight()).toBe(0);
    },
  );

  it('a lazy thenable, which is run once', async () => {
    const then = jest.fn((resolve) => resolve('rows'));
    @Injectable()
    class Orders {
      @SentinelResource({ returns: 'promise' })
      query() {
        return { then };
      }
    }
    expect(await (await boot(Orders)).service.query()).toBe('rows');
    expect(then).toHaveBeenCalledTimes(1);
  });
});

describe('every way out frees the slot once', () => {
  @Injectable()
  class Work {
    @SentinelResource({ flowRules: alone, returns: 'value' })
    now(work) {
      return work();
    }
    @SentinelResource({ flowRules: alone })
    async later(work) {
      return work();
    }
    @SentinelResource({ flowRules: alone })
    stream(source): Observable<unknown> {
      return source;
    }
    @SentinelResource('queue', { flowRules: queue })
    async queued(work, _options?) {
      return work();
    }
    @SentinelResource('queue')
    queuedStream(work): Observable<unknown> {
      return of(work());
    }
  }
  const fail = () => {
    throw new Error('failed');
  };

  it('a throw, a rejection, a failed stream and an unsubscribe', async () => {
    const { service, inFlight } = await boot(Work);
    for (let round = 0; round < 2; round++) {
      expect(() => service.now(fail)).toThrow('failed');
      await expect(service.later(fail)).rejects.toThrow('failed');
      await expect(lastValueFrom(service.stream(throwError(() => new Error('failed'))))).rejects.toThrow(
        'failed',
      );
      const subscription = service.stream(new Subject()).subscribe();
      expect(inFlight()).toBe(1);
      subscription.unsubscribe();
      expect(inFlight()).toBe(0);
    }
  });

  it('an abort or an unsubscribe in the queue, after which the work never runs', async () => {
    const { service, clock, inFlight } = await boot(Work);
    const warning = jest.spyOn(process, 'emitWarning');
    await service.queued(() => {});
    const work = jest.fn();
    const abort = new AbortController();
    const { signal } = abort;
    const calls = Array.from({ length: 20 }, (_, at) => service.queued(work, at % 2 ? signal : { signal }));
    const subscription = service.queuedStream(work).subscribe();
    expect(inFlight()).toBe(21);

    subscription.unsubscribe();
    abort.abort('enough');
    calls.push(service.queued(work, signal));
    expect(await Promise.allSettled(calls)).toEqual(Array(21).fill({ status: 'rejected', reason: 'enough' }));
    expect(inFlight()).toBe(0);
    await clock.advance(60_000);
    expect(work).not.toHaveBeenCalled();
    expect(warning).not.toHaveBeenCalled();
  });

  it('an abort once the work has started, which keeps the slot until the work ends', async () => {
    const { service, clock, inFlight } = await boot(Work);
    await service.queued(() => {});
    const [gate, abort] = [new Gate(), new AbortController()];
    const call = service.queued(() => gate.wait(), abort.signal);
    await clock.advance(1000);
    abort.abort();
    expect([gate.arrived, inFlight()]).toEqual([1, 1]);
    gate.open();
    await call;
    expect(inFlight()).toBe(0);
  });

  it("the app closing, before a module's hook waits for a queued call or makes one of its own", async () => {
    const worker = { onModuleDestroy: jest.fn() };
    const { module, service, clock } = await boot(Work, {}, [Work, { provide: 'worker', useValue: worker }]);
    await service.queued(() => {});
    const queued = service.queued(() => {}).catch((block) => block.kind);
    const results = [];
    worker.onModuleDestroy.mockImplementationOnce(async () => {
      results.push(await queued);
      const last = service.queued(() => 'flushed');
      await clock.advance(1000);
      results.push(await last);
    });
    await module.close();
    expect(results).toEqual(['system', 'flushed']);
  });

  it('the app closing', async () => {
    const { service, module, inFlight } = await boot(Work);
    await service.queued(() => {});
    const calls = Promise.allSettled([service.queued(fail), lastValueFrom(service.queuedStream(fail))]);
    await module.close();
    expect(await calls).toMatchObject([{ reason: { kind: 'system' } }, { reason: { kind: 'system' } }]);
    expect(inFlight()).toBe(0);
  });
});

it("takes the failure of a call that its caller has aborted for no fault of the work's", async () => {
  @Injectable()
  class Search {
    @SentinelResource({
      degradeRules: [{ grade: 'error-count', count: 1, minRequestAmount: 1, timeWindow: 5 }],
      fallback: () => 'from the cache',
    })
    async find({ signal }: { signal: AbortSignal }) {
      await nextTurn(undefined, { signal });
      return 'found';
    }
  }
  const { service } = await boot(Search);
  for (let round = 0; round < 3; round++) {
    const abort = new AbortController();
    const call = service.find({ signal: abort.signal });
    abort.abort();
    await expect(call).rejects.toMatchObject({ name: 'AbortError' });
  }
  expect(await service.find({})).toBe('found');
});

it("ends a stream's response time, and its verdict as a probe, at its first value", async () => {
  @Injectable()
  class Feed {
    @SentinelResource({ degradeRules: [{ count: 100, minRequestAmount: 1, timeWindow: 1 }] })
    watch(source): Observable<unknown> {
      return source;
    }
  }
  const { service, clock, sentinel } = await boot(Feed);
  const state = () => sentinel.breakers()[0].state;
  const stream = async (untilFirstMs) => {
    const source = new Subject();
    service.watch(source).subscribe();
    await clock.advance(untilFirstMs);
    source.next(1);
    return source;
  };

  const quick = await stream(50);
  await clock.advance(5000);
  quick.complete();
  expect(state()).toBe('closed');
  (await stream(2000)).complete();
  expect(state()).toBe('open');
  await clock.advance(1000);
  await stream(50);
  expect(state()).toBe('closed');
  expect(await firstValueFrom(service.watch(of(1, 2)))).toBe(1);
});

describe('finds its engine', () => {
  class Base {
    @SentinelResource({ flowRules: one })
    async pay() {
      return 'paid';
    }
    payTwice() {
      return Promise.allSettled([this.pay(), this.pay()]);
    }
  }
  @Injectable()
  class Child extends Base {}
  const limited = [{ value: 'paid' }, { reason: { kind: 'flow' } }];
  const useFactory = () => new Child();

  it.each([
    ['an inheriting class', { useClass: Child }],
    ['a request-scoped class', { useClass: Child, scope: Scope.REQUEST }],
    ['a transient class', { useClass: Child, scope: Scope.TRANSIENT }],
    ['a value', { useValue: new Child() }],
    ['a factory', { useFactory }],
    ['an async factory', { useFactory: async () => new Child() }],
    ['a request-scoped factory', { useFactory, scope: Scope.REQUEST }],
    ['a transient factory', { useFactory, scope: Scope.TRANSIENT }],
  ])('in %s, for calls through this', async (_, recipe) => {
    const { service } = await boot('payments', {}, [{ provide: 'payments', ...recipe }]);
    const results = await service.payTwice();
    expect(results).toMatchObject(limited);
    expect(results[1].reason.resource).toBe('Child.pay');
  });

  it('in a transient factory that a singleton has injected', async () => {
    @Injectable()
    class Checkout {
      constructor(@Inject('payments') readonly payments) {}
    }
    const { service } = await boot(Checkout, {}, [
      Checkout,
      { provide: 'payments', useFactory, scope: Scope.TRANSIENT },
    ]);
    expect(await service.payments.payTwice()).toMatchObject(limited);
  });

  it('in an overridden method that is reached through super', async () => {
    @Injectable()
    class Override extends Base {
      @SentinelResource({ flowRules: [{ count: 5 }] })
      async pay() {
        return super.pay();
      }
    }
    const { service } = await boot(Override);
    expect(await service.payTwice()).toMatchObject([{ value: 'paid' }, { reason: { resource: 'Base.pay' } }]);
  });

  it('in a lazy module', async () => {
    @Module({ providers: [Child] })
    class Lazy {}
    const { module } = await boot(Sentinel, {}, []);
    const lazy = await module.get(LazyModuleLoader).load(() => Lazy);
    expect(await lazy.get(Child).payTwice()).toMatchObject(limited);
  });

  it('in a testing module that is never initialised', async () => {
    const { module } = await compileApp({ providers: [Child] });
    expect(await module.get(Child).payTwice()).toMatchObject(limited);
  });

  it('in a standalone app whose options inject the provider itself', async () => {
    @Module({ providers: [Child], exports: [Child] })
    class Payments {}
    const options = {
      imports: [Payments],
      inject: [Child],
      useFactory: () => ({ clock: new ManualClock() }),
    };
    @Module({ imports: [SentinelModule.forRootAsync(options)] })
    class Standalone {}
    const app = await NestFactory.createApplicationContext(Standalone, {
      logger: false,
      abortOnError: false,
    });
    afterTest(() => app.close());
    expect(await app.get(Child).payTwice()).toMatchObject(limited);
  });

  it('apart in each of two apps with the same class', async () => {
    const apps = [await boot(Child), await boot(Child)];
    for (const { service } of apps) expect(await service.payTwice()).toMatchObject(limited);
  });

  it('or just runs: made with new, without the module, or under an automatic mocker', async () => {
    await boot(Child);
    const plain = await Test.createTestingModule({ providers: [Child] }).compile();
    const mocked = await Test.createTestingModule({ providers: [Child] })
      .useMocker(() => ({ current: {} }))
      .compile();
    for (const service of [new Child(), plain.get(Child), mocked.get(Child)]) {
      expect(await service.payTwice()).toMatchObject([{ value: 'paid' }, { value: 'paid' }]);
    }
  });
});

it('limits a scheduled job, whatever it returns', async () => {
  let runs = 0;
  @Injectable()
  class Jobs {
    @Interval(2)
    @SentinelResource({ flowRules: [{ count: 2 }], blockHandler: () => {} })
    sweep() {
      runs++;
    }
  }
  const { sentinel, logs } = await startApp({ providers: [Jobs], imports: [ScheduleModule.forRoot()] });
  await until(() => sentinel.resource('Jobs.sweep').totals.refused.flow >= 2);
  expect([runs, logs]).toEqual([2, []]);
});

it('limits each value of an argument, and warns of an object', async () => {
  @Injectable()
  class Stock {
    @SentinelResource({ paramFlowRules: [{ paramIdx: 1, count: 1 }], blockHandler: () => 'hot' })
    count(_shop, _product): string {
      return 'ok';
    }
  }
  const { service, logs } = await boot(Stock);
  const products = [1, '1', 2, { id: 3 }, { id: 4 }];
  expect(products.map((product) => service.count('a', product))).toEqual(['ok', 'hot', 'ok', 'ok', 'hot']);
  expect(logs).toEqual([expect.stringContaining('an object')]);
});

it.each([
  ['GET /', false],
  ['*', true],
  ['Stock.count', true],
])(
  'starts async storage for a per-key rule on %s only if it can reach a provider',
  async (resource, needed) => {
    @Injectable()
    class Stock {
      @SentinelResource()
      async count() {}
    }
    @Controller()
    class Shop {
      constructor(private readonly stock: Stock) {}
      @Get()
      list() {
        return this.stock.count();
      }
    }
    const started = await startApp({ controllers: [Shop], providers: [Stock] });
    expect(started.sentinel.needsCallContext).toBe(false);
    started.sentinel.loadRules({ paramFlow: [{ resource, key: 'query.user', count: 1 }] });
    expect(started.sentinel.needsCallContext).toBe(needed);
    for (const user of ['ann', 'bob'])
      expect(await started.statuses(`/?user=${user}`, 2)).toEqual([200, 429]);
  },
);

describe.each(MODES)('origin and context, protect: %s', (protect) => {
  @Injectable()
  class Database {
    @SentinelResource('query', { blockHandler: () => 'refused', cost: 'query.rows' })
    async query() {
      return 'rows';
    }
  }
  @Injectable({ scope: Scope.REQUEST })
  class Reports {
    constructor(private readonly database: Database) {}
    @SentinelResource('report')
    async build() {
      await nextTurn();
      return this.database.query();
    }
  }
  async function start(rules) {
    const gate = new Gate();
    @Controller()
    class Shop {
      constructor(
        private readonly reports: Reports,
        private readonly sentinel: Sentinel,
      ) {}
      @Get(['a', 'b'])
      @SentinelResource()
      async report(@Query('wait') wait: string) {
        if (wait) await gate.wait();
        return this.reports.build();
      }
      @Get('run')
      @SentinelResource()
      run() {
        return this.sentinel.run('query', () => 'rows');
      }
    }
    const options = { protect, rules, origin: 'query.plan' };
    return { gate, ...(await startApp({ controllers: [Shop], providers: [Database, Reports], options })) };
  }

  it('follow interleaved requests through providers', async () => {
    const { get, gate } = await start({
      flow: [
        { resource: 'query', count: 0, strategy: 'chain', refResource: 'GET /a' },
        { resource: 'query', count: 0, limitApp: 'free' },
      ],
    });
    const paths = Array(5).fill(['/a?plan=pro', '/b?plan=pro', '/b?plan=free', '/b?']).flat();
    const replies = Promise.all(paths.map((path) => get(`${path}&wait=1`)));
    await until(() => gate.arrived === paths.length);
    gate.open();
    expect((await replies).map(({ body }) => body)).toEqual(
      Array(5).fill(['refused', 'rows', 'refused', 'rows']).flat(),
    );
  });

  it("give a provider its caller's keys and cost", async () => {
    const { get, sentinel } = await start({ flow: [{ resource: 'query', count: 5 }] });
    expect([(await get('/a?rows=4')).body, (await get('/a?rows=2')).body]).toEqual(['rows', 'refused']);

    sentinel.loadRules({
      flow: [{ resource: 'query', count: 100 }],
      paramFlow: [{ resource: 'query', key: 'query.user', count: 1 }],
    });
    const bodies = [];
    for (const user of ['ann', 'ann', 'bob']) bodies.push((await get(`/a?user=${user}`)).body);
    expect(bodies).toEqual(['rows', 'refused', 'rows']);
  });

  it('reach Sentinel.run, and go on from it', async () => {
    const { get, sentinel, app } = await start({ flow: [{ resource: 'query', count: 0, limitApp: 'free' }] });
    expect([(await get('/run?plan=pro')).status, (await get('/run?plan=free')).status]).toEqual([200, 429]);
    const job = (origin) => sentinel.run('job', () => app.get(Database).query(), { origin });
    expect([await job('pro'), await job('free')]).toEqual(['rows', 'refused']);
  });

  it('start at the first resource when no request is in hand', async () => {
    const { app } = await start({
      flow: [{ resource: 'query', count: 0, strategy: 'chain', refResource: 'report' }],
    });
    expect([await (await app.resolve(Reports)).build(), await app.get(Database).query()]).toEqual([
      'refused',
      'rows',
    ]);
  });
});
