import { Injectable } from '@nestjs/common';
import fc from 'fast-check';
import { LAYERS, parseRules, parseRulesOrThrow, SentinelResource } from 'nestjs-sentinel';
import { startLinked } from './mock-dashboard.js';

const SUCCESS = { status: 200, text: 'success' };
const NONE = { flow: [], paramFlow: [], degrade: [], authority: [], system: [] };
const byTenant = () => 'tenant';

const CODE_RULES: any = {
  flow: [
    { resource: 'bucket', count: 10, controlBehavior: 'token-bucket', burstCount: 5, durationInSec: 60 },
    { resource: 'GET /a.*', regex: true, count: 3, controlBehavior: 'warm-up', warmUpPeriodSec: 2.5 },
    { resource: 'db', grade: 'concurrency', count: 50, adaptive: true },
    { resource: 'shared', count: 9, clusterMode: true },
    { resource: 'trial', count: 1, dryRun: true },
  ],
  paramFlow: [
    { resource: 'login', key: 'body.email', count: 5, durationInSec: 900, countOnly: 'failures' },
    { resource: 'login', key: byTenant, count: 80, paramFlowItemList: [{ object: 7, count: 0.5 }] },
  ],
  degrade: [{ resource: 'pay', grade: 'error-ratio', count: 0.5, timeWindow: 0.5, probeCount: 3 }],
  authority: [{ resource: 'admin', limitApp: 'ops, billing' }],
  system: [{ qps: 900, avgRt: 0.5, maxQueueDelayMs: 150 }],
};

async function start(rules = CODE_RULES, options = {}) {
  const linked = await startLinked({ options: { rules } }, options);
  return { ...linked, own: () => linked.sentinel.rules.of(LAYERS.dashboard) };
}
const named = (resource: string) => (rule: any) => rule.resource === resource;
const counts = ({ flow }: any) => flow.map(({ count }: any) => count).sort((a: number, b: number) => a - b);

describe('rules in the dashboard', () => {
  it('are listed in Java’s fields and codes, without those that would mislead', async () => {
    const { list } = await start();
    expect(await list('flow')).toMatchObject([
      { resource: 'bucket', grade: 1, count: 10, controlBehavior: 0, strategy: 0, limitApp: 'default' },
      { controlBehavior: 1, warmUpPeriodSec: 3 },
      { grade: 0 },
      { clusterMode: true, clusterConfig: { thresholdType: 1 } },
    ]);
    expect(await list('degrade')).toMatchObject([{ grade: 1, timeWindow: 1 }]);
    expect(await list('system')).toMatchObject([
      { qps: 900, avgRt: -1 },
      { qps: -1, avgRt: 1 },
    ]);
  });

  it('come back from a round trip as they were, and none as an override', async () => {
    const { sentinel, list, push, own } = await start();
    const before = sentinel.getRules();
    for (const type of Object.keys(NONE))
      expect(await push(type, (await list(type)).reverse())).toEqual(SUCCESS);
    expect(sentinel.getRules()).toEqual(before);
    expect(own()).toEqual(NONE);
  });

  it('survive a round trip whatever their fields', async () => {
    const { sentinel, list, push, own } = await start({});
    const amount = fc.constantFrom(0, 0.5, 1, 7, 1e12);
    const shaped = {
      resource: fc.constantFrom('a', 'GET /b/:id', '/b/{id}', '*', 'c+ 100%'),
      count: amount,
      grade: fc.nat(1),
      controlBehavior: fc.constantFrom<any>(0, 1, 2, 3, 'token-bucket'),
      durationInSec: amount,
      burstCount: amount,
      maxQueueingTimeMs: amount,
      clusterMode: fc.boolean(),
      dryRun: fc.boolean(),
    };
    const some = (fields: object) => fc.array(fc.record<any>({ ...shaped, ...fields }), { maxLength: 8 });
    const ruleSet = fc.record({
      flow: some({
        limitApp: fc.constantFrom('default', 'other', 'web'),
        strategy: fc.nat(2),
        refResource: fc.constant('r'),
      }),
      paramFlow: some({ key: fc.constantFrom('ip', 'user.id') }),
    });
    await fc.assert(
      fc.asyncProperty(ruleSet, async (rules) => {
        sentinel.rules.set(LAYERS.loadRules, parseRules(rules).rules);
        for (const type of ['flow', 'paramFlow']) expect(await push(type, await list(type))).toEqual(SUCCESS);
        expect(own()).toEqual(NONE);
      }),
      { seed: 6, numRuns: 80 },
    );
  });

  it.each([
    ['flow', 0, { count: 20 }],
    ['flow', 1, { count: 20 }],
    ['flow', 2, { count: 20 }],
    ['paramFlow', 0, { count: 3 }],
    ['paramFlow', 1, { count: 3 }],
    ['degrade', 0, { count: 0.9 }],
    ['authority', 0, { limitApp: 'ops' }],
    ['system', 0, { qps: 5 }],
  ] as const)('keep our own fields when %s rule %i is edited', async (type, position, fields) => {
    const { sentinel, edit, own } = await start();
    const before = sentinel.getRules()[type];
    expect(await edit(type, (_, index) => index === position, fields)).toEqual(SUCCESS);
    expect(own()).toEqual({ ...NONE, [type]: [{ ...before[position], ...fields }] });
    expect(sentinel.getRules()[type]).toHaveLength(before.length);
  });

  it('can be added, enforced, edited and deleted, with + and % intact', async () => {
    const { sentinel, list, push, edit, own } = await start();
    const resource = 'a+b 100%25';
    await push('flow', [...(await list('flow')), { resource, count: 1 }]);
    expect([1, 2].map(() => sentinel.enter(resource).admitted)).toEqual([true, false]);
    await edit('flow', named('bucket'), { count: 20 });
    await edit('flow', named(resource), { count: 2 });
    expect(counts(own())).toEqual([2, 20]);
    await push(
      'flow',
      (await list('flow')).filter((rule) => rule.resource !== resource),
    );
    expect(own().flow).toMatchObject([{ resource: 'bucket', durationInSec: 60 }]);
  });

  it('bring the code’s rule back when its override is deleted, and cannot delete that one', async () => {
    const { sentinel, list, push, edit, logs } = await start({ flow: [{ resource: 'a', count: 1 }] });
    await edit('flow', named('a'), { count: 2 });
    await push('flow', []);
    expect(logs.join()).not.toContain('can delete only');
    expect(await list('flow')).toMatchObject([{ count: 1 }]);
    await push('flow', []);
    expect(counts(sentinel.getRules())).toEqual([1]);
    expect(logs.join()).toMatch(/can delete only its own rules.*"a" stay/);
  });

  it('gain a rule, with a warning, when an edit changes what the code’s rule limits', async () => {
    const { sentinel, edit, logs } = await start({ flow: [{ resource: 'a', count: 1 }] });
    await edit('flow', named('a'), { grade: 0 });
    expect(sentinel.getRules().flow.map(({ grade }) => grade)).toEqual(['qps', 'concurrency']);
    expect(logs.join()).toMatch(/"a" stay/);
  });

  it('do not freeze a rule that changed after it was listed', async () => {
    const { sentinel, list, push } = await start({});
    sentinel.loadRules({ flow: [{ resource: 'a', count: 1 }] });
    const stale = await list('flow');
    sentinel.loadRules({ flow: [{ resource: 'a', count: 2 }] });
    await push('flow', [...stale, { resource: 'b', count: 3 }]);
    await push('flow', [...stale, { resource: 'b', count: 4 }]);
    expect(counts(sentinel.getRules())).toEqual([2, 4]);
  });

  it('keep an edited rule’s fellow for the same thing', async () => {
    const flow = [
      { resource: 'a', count: 100 },
      { resource: 'a', count: 50, controlBehavior: 'queue' },
    ];
    const { sentinel, edit } = await start({ flow });
    await edit('flow', ({ count }) => count === 100, { count: 70 });
    expect(counts(sentinel.getRules())).toEqual([50, 70]);
  });

  it('refuse an edit that could mean either of two rules', async () => {
    const { edit, own } = await start({
      paramFlow: ['ip', 'user.id'].map((key) => ({ resource: 'a', key, count: 5 })),
    });
    const reply = await edit('paramFlow', (_, index) => index === 0, { count: 9 });
    expect(reply).toEqual({ status: 400, text: expect.stringMatching(/not known which was edited/) });
    expect(own()).toEqual(NONE);
  });

  it('yield to the console, and outlast its override', async () => {
    const { sentinel, list, push, edit } = await start({});
    await push('flow', [{ resource: 'a', count: 1 }]);
    sentinel.rules.set(LAYERS.console, parseRulesOrThrow({ flow: [{ resource: 'a', count: 2 }] }, 'test'));
    expect(await edit('flow', named('a'), { count: 3 })).toEqual({
      status: 400,
      text: expect.stringMatching(/console/),
    });
    await push('flow', [...(await list('flow')), { resource: 'b', count: 4 }]);
    sentinel.rules.set(LAYERS.console, { flow: [] });
    expect(counts(sentinel.getRules())).toEqual([1, 4]);
  });

  it('are refused whole when one is bad, or cannot work in this app', async () => {
    @Injectable()
    class Prices {
      @SentinelResource('price', { returns: 'value' })
      of() {}
    }
    const { sentinel, push } = await startLinked({ providers: [Prices] });
    const good = { resource: 'a', count: 1 };
    expect((await push('flow', [good, { resource: 'b', count: -1 }])).text).toMatch(
      /"b": count must be 0 or more/,
    );
    expect((await push('flow', [good, { resource: 'price', count: 1, controlBehavior: 2 }])).text).toMatch(
      /can wait/,
    );
    expect(sentinel.getRules()).toEqual(NONE);
  });

  it('cannot be changed with readOnly', async () => {
    const { edit, own } = await start(CODE_RULES, { readOnly: true });
    expect((await edit('flow', named('db'), { count: 1 })).status).toBe(400);
    expect(own()).toEqual(NONE);
  });
});
