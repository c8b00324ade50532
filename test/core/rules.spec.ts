import { InvalidRulesError, LAYERS, parseRulesOrThrow } from 'nestjs-sentinel/core';
import { authority, degrade, engineWith, flow, paramFlow } from './engine';

/** An engine with `lower` in the decorators' layer, below that of `loadRules`. */
function layered(lower, upper) {
  const engine = engineWith(upper);
  engine.sentinel.rules.set(LAYERS.decorator, parseRulesOrThrow(lower, 'test'));
  return engine;
}

describe('loadRules', () => {
  it('fills in defaults, and gives codes their names', () => {
    const { sentinel } = engineWith(flow({ count: 5, controlBehavior: 2, grade: 1 }));
    expect(sentinel.getRules().flow).toMatchObject([
      {
        resource: 'api',
        count: 5,
        grade: 'qps',
        controlBehavior: 'queue',
        maxQueueingTimeMs: 500,
        limitApp: 'default',
      },
    ]);
  });

  it('replaces only the kinds that it names', () => {
    const { sentinel } = engineWith({ ...flow({ count: 5 }), ...authority({ limitApp: 'a' }) });
    sentinel.loadRules({ flow: [] });
    expect(sentinel.getRules()).toMatchObject({ flow: [], authority: [{ limitApp: 'a' }] });
  });

  it('takes back what getRules gave', () => {
    const { sentinel } = engineWith({
      ...flow({ count: 5, clusterMode: true, clusterConfig: { thresholdType: 0 } }),
      ...paramFlow({ key: 'ip', count: 1, paramFlowItemList: [{ object: 2, count: 3 }] }),
      ...degrade({ count: 100, timeWindow: 1 }),
      system: [{ qps: 5, avgRt: 9 }],
    });
    const rules = sentinel.getRules();
    sentinel.loadRules(JSON.parse(JSON.stringify(rules)));
    expect(sentinel.getRules()).toEqual(rules);
  });

  it('counts equal rules once', () => {
    const { sentinel } = engineWith(flow({ count: 5 }, { count: 5, grade: 1 }, { count: 6 }));
    expect(sentinel.getRules().flow.map(({ count }) => count)).toEqual([5, 6]);
  });

  it.each([
    [flow({ count: -1 }), /flow\[0\] for "api": count must be 0 or more, got -1/],
    [flow({ count: NaN }), /count must be a number, got NaN/],
    [flow({}), /count is required/],
    [flow({ count: 1, resource: ' ' }), /resource must not be blank/],
    [
      flow({ count: 1, controlBehavior: 'leaky' }),
      /controlBehavior must be one of .*'queue' \(2\).*got "leaky"/,
    ],
    [flow({ count: 1, limitAp: 'web' }), /limitAp is not a field/],
    [flow({ count: 1, key: 'ip' }), /key is not a field .*paramFlow rules have it/],
    [flow({ limit: 10, ttl: 60_000 }), /limit belongs to @nestjs\/throttler.*count/],
    [flow({ count: 1, strategy: 'relate' }), /refResource is required/],
    [flow({ count: 1, resource: '(', regex: true }), /resource is not a valid regular expression/],
    [flow({ count: 1, adaptive: true }), /adaptive needs grade 'concurrency'/],
    [flow({ count: 1, durationInSec: 0 }), /durationInSec must be above 0/],
    [paramFlow({ count: 1 }), /key or paramIdx is required/],
    [
      paramFlow({
        count: 1,
        paramIdx: 0,
        paramFlowItemList: [{ object: 'age', classType: 'int', count: 1 }],
      }),
      /object is not of classType int, got "age"/,
    ],
    [
      degrade({ grade: 'error-ratio', count: 50, timeWindow: 1 }),
      /count must be from 0 to 1 for a ratio, got 50/,
    ],
    [degrade({ count: 50 }), /timeWindow is required/],
    [authority({ limitApp: ' , ' }), /limitApp must name an origin/],
    [{ flows: [] }, /flows is not a kind of rule/],
    [{ flow: {} }, /flow: must be a list/],
  ])('refuses %j by name, and changes nothing', (bad: any, message) => {
    const { sentinel, burst } = engineWith(flow({ count: 2 }));
    expect(() => sentinel.loadRules({ flow: [], ...bad })).toThrow(message);
    expect(() => sentinel.loadRules(bad)).toThrow(InvalidRulesError);
    expect(burst(5)).toBe(2);
  });

  it.each([
    [flow({ count: 1, grade: 'concurrency', controlBehavior: 'queue' }), /controlBehavior has no effect/],
    [flow({ count: 1, maxQueueingTimeMs: 2000 }), /maxQueueingTimeMs has no effect/],
    [flow({ count: 1, warmUpPeriodSec: 30 }), /warmUpPeriodSec has no effect/],
    [flow({ count: 1, refResource: 'writes' }), /refResource has no effect/],
    [flow({ count: 1, controlBehavior: 'queue', burstCount: 5 }), /burstCount has no effect/],
    [paramFlow({ count: 1, paramIdx: 0, limitApp: 'web' }), /limitApp has no effect/],
    [flow({ count: 1, clusterMode: true }), /this instance is the whole cluster/],
  ])('warns once of %j', (rules, message) => {
    const { sentinel, eventsOf } = engineWith(rules);
    sentinel.loadRules(rules);
    expect(eventsOf('warning')).toMatchObject([{ message: expect.stringMatching(message) }]);
  });
});

describe('route names', () => {
  it.each([
    'GET /products/:id',
    'GET:/products/{id}',
    'get /products/:sku',
    '/products/{id}',
    'GET /products/:id/',
  ])('%s means the route', (resource) => {
    expect(engineWith(flow({ resource, count: 1 })).burst(3, { resource: 'GET /products/:id' })).toBe(1);
  });

  it('a bare path limits each method separately, and a method only its own', () => {
    const { burst } = engineWith(flow({ resource: '/a', count: 2 }, { resource: 'PUT /a', count: 1 }));
    expect(['GET /a', 'POST /a', 'PUT /a', 'GET /a/b'].map((resource) => burst(3, { resource }))).toEqual([
      2, 2, 1, 3,
    ]);
  });

  it('other names are kept whole', () => {
    const { burst } = engineWith(
      flow({ resource: 'GET:http://stock/items', count: 1 }, { resource: 'db:/x/{y}', count: 1 }),
    );
    const names = ['GET:http://stock/items', 'db:/x/{y}', 'db:/x/{z}'];
    expect(names.map((resource) => burst(3, { resource }))).toEqual([1, 1, 3]);
  });
});

describe('layers', () => {
  it('let a higher rule raise, lower or disable a limit, and its removal brings that back with its counters', () => {
    const { sentinel, burst } = layered(
      flow({ count: 8, durationInSec: 60 }),
      flow({ count: 2, durationInSec: 60 }),
    );
    expect(burst(20)).toBe(2);
    sentinel.loadRules({ flow: [] });
    expect(burst(20)).toBe(6);
    sentinel.loadRules(flow({ count: 9, durationInSec: 60 }));
    expect(burst(20)).toBe(1);
    sentinel.loadRules(flow({ count: 0, durationInSec: 60, enabled: false }));
    expect([burst(20), sentinel.getRules().flow]).toEqual([20, []]);
  });

  it('add a rule that limits something else', () => {
    const { sentinel } = layered(
      paramFlow({ key: 'body.email', count: 5 }),
      paramFlow({ key: 'ip', count: 50 }),
    );
    expect(sentinel.getRules().paramFlow.map(({ key }) => key)).toEqual(['body.email', 'ip']);
  });

  it('replace a key function only with that very function', () => {
    const by = (field) => (request) => request[field];
    const key = by('email');
    const counts = (upperKey) =>
      layered(paramFlow({ key, count: 5 }), paramFlow({ key: upperKey, count: 50 }))
        .sentinel.getRules()
        .paramFlow.map(({ count }) => count);
    expect([counts(by('ip')), counts(key)]).toEqual([[5, 50], [50]]);
  });

  it('let a dry run replace nothing', () => {
    expect(layered(flow({ count: 2 }), flow({ count: 9, dryRun: true })).burst(20)).toBe(2);
  });

  it('match routes across spellings', () => {
    const resource = 'GET /products/:id';
    const { sentinel, burst } = layered(
      flow({ resource, count: 1 }),
      flow({ resource: '/products/{sku}', count: 4 }),
    );
    expect(burst(9, { resource })).toBe(4);
    expect(sentinel.rules.list()).toMatchObject([
      { layer: { name: 'decorator' }, inForce: false, overrides: [] },
      { layer: { name: 'loadRules' }, inForce: true, overrides: [{ rule: { count: 1 } }] },
    ]);
  });

  it('replace system rules field by field', () => {
    const { sentinel } = layered({ system: [{ qps: 5, maxThread: 3 }] }, { system: [{ qps: 50 }] });
    expect(sentinel.getRules().system).toMatchObject([{ maxThread: 3 }, { qps: 50 }]);
  });

  it('announce each change', () => {
    expect(
      layered({}, {})
        .eventsOf('rules')
        .map(({ layer }) => layer),
    ).toEqual(['loadRules', 'decorator']);
  });
});
