import { Controller, Get, Injectable, Module, Scope } from '@nestjs/common';
import { ConfigModule, ConfigService } from '@nestjs/config';
import { BehaviorSubject } from 'rxjs';
import { Sentinel, SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { ManualClock } from 'nestjs-sentinel/testing';
import { afterTest, startApp, until } from '../support/app.js';

const queue = [{ count: 1, controlBehavior: 'queue' }] as const;

function shopWith(...decoratorArguments: any[]) {
  @Controller()
  class Shop {
    @Get()
    @SentinelResource(...(decoratorArguments as []))
    list() {}
  }
  return Shop;
}

function pricesWith(options: any) {
  @Injectable()
  class Prices {
    @SentinelResource(options)
    total(): number {
      return 1;
    }
  }
  return Prices;
}

describe('the boot stops, naming the place', () => {
  @Injectable({ scope: Scope.REQUEST })
  class Scoped {
    answer() {}
  }

  it.each([
    [{ flowRules: [{ count: -1 }] }, /Shop\.list.*\n.*count must be 0 or more, got -1/],
    [
      { flowRules: [{ count: 1, controlBehavior: 'qeueu' }] },
      /Shop\.list.*\n.*controlBehavior .* got "qeueu"/,
    ],
    [
      { flowRules: [{ count: 1, resource: 'other' }] },
      /Shop\.list.*\n.*resource must be left out.* got "other"/,
    ],
    [{ degradeRules: [null] }, /Shop\.list.*\n.*degrade\[0\]: must be an object/],
    [{ flowRules: { count: 1 } }, /Shop\.list: flowRules must be a list of rules, got { count: 1 }/],
    [{ flowRule: [] }, /Shop\.list: flowRule is not an option/],
    [{ cost: -2 }, /Shop\.list: cost must be .* got -2/],
    [{ cost: async () => 1 }, /Shop\.list: cost must not be async/],
    [{ prioritized: async () => false }, /Shop\.list: prioritized must not be async/],
    [{ paramFlowRules: [{ key: async () => 'a', count: 1 }] }, /"GET \/": key must not be async/],
    [{ cost: NaN }, /Shop\.list: cost must be .* got NaN/],
    [{ exceptionsToIgnore: [undefined] }, /Shop\.list: exceptionsToIgnore\.0 must be/],
    [{ blockHandler: 'bussy' }, /blockHandler of Shop\.list, "bussy", is not a method of Shop/],
    [{ fallback: [Sentinel, 'nope'] }, /fallback of Shop\.list, "nope", is not a method/],
    [{ fallback: [Scoped, 'answer'] }, /fallback of Shop\.list names Scoped, which is not a singleton/],
    [' ', /Shop\.list: name must not be empty/],
  ])('for %j', async (options, message) => {
    await expect(startApp({ controllers: [shopWith(options)], providers: [Scoped] })).rejects.toThrow(
      message,
    );
  });

  it.each([
    [{ rules: { flow: [{ resource: 'a', count: 'many' }] } }, /SentinelModule.*\n.*"a": count .* got "many"/],
    [{ protect: 'some' }, /SentinelModule: protect must be 'all' or 'decorated', got "some"/],
    [{ origin: 3 }, /SentinelModule: origin must be a path or a function, got 3/],
    [{ selectors: { tenant: 'headers.tenant' } }, /SentinelModule: selectors\.tenant must be a function/],
    [{ rule: { flow: [] } }, /SentinelModule: rule is not an option/],
    [{ origin: async () => 'a' }, /SentinelModule: origin must not be async/],
    [{ selectors: { user: async () => 'a' } }, /SentinelModule: selectors\.user must not be async/],
    [{ maxKeys: 0 }, /maxKeys must be above 0, got 0/],
  ])('for the module options %j', async (options: any, message) => {
    await expect(startApp({ options })).rejects.toThrow(message);
  });

  it.each([
    [
      { flowRules: queue },
      /controlBehavior needs a method that can wait, and Prices\.total returns a plain value/,
    ],
    [{ flowRules: [{ count: 1, clusterMode: true }] }, /clusterMode needs a method that can wait/],
    [{ prioritized: true }, /Prices\.total has prioritized/],
    [{ beforeGuards: true }, /Prices\.total has beforeGuards/],
  ])('for %j on a method that returns a plain value', async (options, message) => {
    await expect(startApp({ providers: [pricesWith(options)] })).rejects.toThrow(message);
  });

  it('for a provider whose method does not say what it returns', async () => {
    @Injectable()
    class Prices {
      @SentinelResource()
      total() {}
    }
    await expect(startApp({ providers: [Prices] })).rejects.toThrow(
      /Prices\.total cannot tell what .* returns/,
    );
  });

  it('for a decorated class with no entry point', async () => {
    @Injectable()
    @SentinelResource({ flowRules: [{ count: 1 }] })
    class Prices {}
    await expect(startApp({ providers: [Prices] })).rejects.toThrow(/Prices does nothing/);
  });

  it('for one name with different rules, though not with the same', async () => {
    const named = (count) => shopWith('shared', { flowRules: [{ count }] });
    await expect(startApp({ controllers: [named(1), named(2)] })).rejects.toThrow(
      /"shared", with different rules/,
    );
    const { sentinel } = await startApp({ controllers: [named(1), named(1), shopWith('shared')] });
    expect(sentinel.getRules().flow).toHaveLength(1);
  });

  it.each([false, {}] as const)(
    'for the bare class among the imports, beside the options %j',
    async (options) => {
      await expect(startApp({ imports: [SentinelModule], options })).rejects.toThrow(
        /SentinelModule\.forRoot\(\)/,
      );
    },
  );

  it('for a second forRoot', async () => {
    await expect(startApp({ imports: [SentinelModule.forRoot()] })).rejects.toThrow(/more than once/);
  });
});

it('warns once, at the first call, in an app that has forgotten the module, and not of new', async () => {
  @Controller()
  @SentinelResource({ flowRules: [{ count: 1 }] })
  class Reports {
    @Get()
    list() {}
  }
  for (const Type of [shopWith({ flowRules: [{ count: 1 }] }), Reports]) {
    const { statuses, logs } = await startApp({ controllers: [Type], options: false });
    new Type().list();
    expect(logs).toEqual([]);
    expect(await statuses('/', 2)).toEqual([200, 200]);
    expect(logs).toEqual([expect.stringMatching(`^${Type.name}.list .* does not import SentinelModule`)]);
  }
});

describe('a rule that cannot work is reported', () => {
  it('once, when it matches no resource, at boot and later', async () => {
    const flow = [
      { resource: 'GET /', count: 1, strategy: 'relate', refResource: 'writes' },
      { resource: 'GET /typo', count: 1 },
    ] as const;
    const { sentinel, logs } = await startApp({ controllers: [shopWith()], options: { rules: { flow } } });
    sentinel.loadRules({ degrade: [{ resource: 'POST .*', regex: true, count: 1, timeWindow: 1 }] });
    sentinel.loadRules({ flow: [{ resource: '*', count: 1 }] });
    expect(logs).toEqual([
      expect.stringContaining('"writes", "GET /typo": no such resource'),
      expect.stringContaining('"POST .*": no such resource'),
    ]);
  });

  it('when it needs an origin and none is configured', async () => {
    const { logs } = await startApp({ controllers: [shopWith({ authorityRules: [{ limitApp: 'a' }] })] });
    expect(logs).toEqual([expect.stringMatching(/"GET \/".*no origin option/)]);
  });

  it('when it would have a plain value wait', async () => {
    const Prices = pricesWith({});
    const rules = (resource) => ({ flow: [{ ...queue[0], resource, maxQueueingTimeMs: 5000 }] });
    const source = new BehaviorSubject<any>(rules('Prices.total'));
    const { sentinel, app, logs } = await startApp({ providers: [Prices], options: { sources: [source] } });
    expect(() => sentinel.loadRules(rules('Prices.total'))).toThrow(/Prices\.total returns a plain value/);
    expect(sentinel.getRules().flow).toEqual([]);

    source.next(rules('*'));
    expect(logs).toEqual([
      expect.stringMatching(/^sources\[0\]: .*plain value/),
      expect.stringMatching(/"\*".*plain value/),
    ]);
    expect(app.get(Prices).total()).toBe(1);
    expect(() => app.get(Prices).total()).toThrow(expect.objectContaining({ kind: 'flow' }));
    expect(sentinel.resource('Prices.total').meter.inFlight).toBe(0);
  });
});

describe('rules from the configuration', () => {
  const limit = (count: unknown) => ({ flow: [{ resource: 'GET /', count }] });
  const configured = (rules) =>
    ConfigModule.forRoot({ ignoreEnvFile: true, load: [() => ({ sentinel: { rules } })] });
  const start = async (imports = [], providers = []) => {
    const started = await startApp({
      controllers: [shopWith({ flowRules: [{ count: 1 }] })],
      imports,
      providers,
    });
    return { ...started, counts: () => started.sentinel.getRules().flow.map(({ count }) => count) };
  };
  beforeEach(() => {
    const before = { ...process.env };
    afterTest(() => (process.env = before));
  });

  it("replace the decorator's, follow changes, and keep the last good ones", async () => {
    const { app, statuses, counts, logs } = await start([configured(limit(2))]);
    expect(await statuses('/', 3)).toEqual([200, 200, 429]);
    const config = app.get(ConfigService);

    config.set('sentinel.rules', limit(3));
    expect(await statuses('/', 2)).toEqual([200, 429]);
    config.set('sentinel.rules.flow', limit(-1).flow);
    expect([counts(), logs]).toEqual([
      [3],
      [expect.stringMatching(/^config: .*count must be 0 or more, got -1/)],
    ]);
    config.set('sentinel.rules', undefined);
    expect(counts()).toEqual([1]);
    config.set('SENTINEL_RULES', JSON.stringify(limit(9)));
    await until(() => counts()[0] === 9);
  });

  it('come from SENTINEL_RULES, which has the last word, with or without a ConfigModule', async () => {
    process.env.SENTINEL_RULES = JSON.stringify(limit(7));
    expect((await start([configured(limit(2))])).counts()).toEqual([7]);
    expect((await start()).counts()).toEqual([7]);
  });

  it("are not sought in an app's own class of the same name", async () => {
    class ConfigService {
      get(key) {
        throw new Error(`No ${key}`);
      }
    }
    expect((await start([], [ConfigService])).counts()).toEqual([1]);
  });

  it('stop the boot if they are bad', async () => {
    await expect(start([configured(limit(-1))])).rejects.toThrow(
      /sentinel\.rules.*\n.*count must be 0 or more/,
    );
    process.env.SENTINEL_RULES = '{ "flow": [';
    await expect(start()).rejects.toThrow(/in SENTINEL_RULES/);
  });

  it('lie above the options of forRootAsync and below sources', async () => {
    const source = new BehaviorSubject<any>({});
    const ours = SentinelModule.forRootAsync({
      imports: [configured(undefined)],
      inject: [ConfigService],
      useFactory: async () => ({ clock: new ManualClock(), rules: limit(2) as any, sources: [source] }),
    });
    const { app, sentinel } = await startApp({ controllers: [shopWith()], imports: [ours], options: false });
    const count = () => sentinel.getRules().flow[0].count;
    expect(count()).toBe(2);
    app.get(ConfigService).set('sentinel.rules', limit(3));
    expect(count()).toBe(3);
    source.next(limit(4));
    expect(count()).toBe(4);
    await app.close();
    expect(source.observed).toBe(false);
  });
});

it('works with forRoot() alone, from a module that does not import it', async () => {
  @Module({ controllers: [shopWith({ flowRules: [{ count: 1, durationInSec: 3600 }] })] })
  class Feature {}
  const { statuses } = await startApp({ imports: [Feature, SentinelModule.forRoot()], options: false });
  expect(await statuses('/', 2)).toEqual([200, 429]);
});
