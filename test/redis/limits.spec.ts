import { ManualClock } from 'nestjs-sentinel/testing';
import { attempt, batchesOf, burst, enter, flushed, hold, HOUR, shared, until, useFleet } from './fleet.js';

const fleet = useFleet();
const hourly = (count: number, more = {}) => ({ count, durationInSec: HOUR, ...more });
const key = (value: unknown) => ({ args: [value] });

describe('one limit for all instances', () => {
  it.each([
    ['fail fast', hourly(5), 5],
    ['a token bucket', hourly(5, { controlBehavior: 'token-bucket', burstCount: 2 }), 7],
    ['a cold warm-up', hourly(30, { controlBehavior: 'warm-up', warmUpPeriodSec: 10 * HOUR }), 10],
    ['a queue with no room', hourly(5, { controlBehavior: 'queue' }), 1],
    ['a count below 1', { count: 0.001 }, 1],
    ['a count of 0', { count: 0 }, 0],
    ['a month', { count: 9, durationInSec: 30 * 24 * HOUR }, 9],
    ['a count for each instance', hourly(5, { clusterConfig: { thresholdType: 0 } }), 15],
    ['Java’s global threshold', hourly(5, { clusterConfig: { flowId: 7, thresholdType: 1 } }), 5],
  ])('%s', async (_name, rule, passes) => {
    const instances = await fleet.start(3, { flow: [rule] as any });
    expect(await burst(instances, 334)).toBe(passes);
  });

  it('leaves the very first calls to Redis, with no wait for the connection', async () => {
    const instances = [1, 2, 3].map(() => fleet.boot({ flow: [hourly(5)] as any }));
    expect(await burst(instances, 100)).toBe(5);
  });

  it('weighs calls, and tells when the same call could pass', async () => {
    const [a, b] = await fleet.start(2, { flow: [hourly(10)] as any });
    expect(await burst(a!, 5, { cost: 4 })).toBe(2);
    const refusal = await attempt(b!, { cost: 3 });
    expect(refusal).toMatchObject({ kind: 'flow', resource: 'r', rule: { count: 10 } });
    expect(refusal!.retryAfterMs! / 1000 / HOUR).toBeCloseTo(1, 1);
    expect(await attempt(b!, { cost: 11 })).toMatchObject({ retryAfterMs: undefined });
    expect(await burst(b!, 5)).toBe(2);
  });

  it('counts a named origin, and each other one, apart', async () => {
    const flow = [hourly(5, { limitApp: 'gold' }), hourly(2, { limitApp: 'other' })] as any;
    const instances = await fleet.start(2, { flow });
    const passed = [];
    for (const origin of ['gold', 'x', 'y', undefined]) passed.push(await burst(instances, 10, { origin }));
    expect(passed).toEqual([5, 2, 2, 20]);
  });

  it('spaces queued calls of different instances', async () => {
    const flow = [
      { count: 1, durationInSec: 100, controlBehavior: 'queue', maxQueueingTimeMs: 350_000 },
    ] as any;
    const [a, b] = await fleet.start(2, { flow });
    const waits = [];
    for (const sentinel of [a, b, a, b, a]) waits.push(Math.round((await enter(sentinel!)).waitMs / 100_000));
    expect(waits).toEqual([0, 1, 2, 3, NaN]);
  });

  it('keeps resources, rules and prefixes apart', async () => {
    const rules = { flow: [hourly(2, { resource: '*' })] as any };
    const [a] = await fleet.start(1, rules);
    const [b] = await fleet.start(1, rules, { prefix: 'another:' });
    const names = ['a', '{a}', 'a}', '%7Ba%7D', 'é'.repeat(500), `${'é'.repeat(500)}!`];
    for (const name of names)
      expect([await burst(a!, 3, {}, name), await burst(b!, 3, {}, name)]).toEqual([2, 2]);
  });

  it('keeps what was spent when the threshold changes', async () => {
    const [a] = await fleet.start(1, { flow: [hourly(3)] as any });
    expect(await burst(a!, 10)).toBe(3);
    a!.loadRules(shared({ flow: [hourly(5)] }));
    expect(await burst(a!, 10)).toBe(2);
  });

  it('follows the number of instances as they leave', async () => {
    const [a, b] = await fleet.start(2, {
      flow: [hourly(5, { clusterConfig: { thresholdType: 0 } })] as any,
    });
    await b!.close();
    await until(() => a!.cluster!.health().instances === 1);
    expect(await burst(a!, 20)).toBe(5);
  });

  it('reports what the whole cluster has left', async () => {
    const [a, b] = await fleet.start(2, { flow: [hourly(5)] as any });
    await burst(a!, 3);
    const decisions = await Promise.all([hold(b!), hold(b!), hold(b!)]);
    decisions.push(await hold(b!));
    const quotas = decisions.flatMap((decision) => b!.quotas(decision));
    expect(quotas.map(({ limit, remaining }) => `${remaining}/${limit}`)).toEqual([
      '1/5',
      '0/5',
      '0/5',
      '0/5',
    ]);
    for (const { resetMs } of quotas) expect(resetMs / 1000 / HOUR).toBeCloseTo(1, 1);
  });

  it('runs on Redis’s time while the engine’s clock stands still', async () => {
    const clock = new ManualClock();
    const [a] = await fleet.start(
      1,
      { flow: [{ count: 2, durationInSec: 0.2 }] as any },
      { engine: { clock } },
    );
    expect(await burst(a!, 10)).toBe(2);
    await until(async () => (await burst(a!, 1)) === 1);
  });
});

describe('limits for each key', () => {
  it('gives each key its count, or its override', async () => {
    const paramFlow = [hourly(2, { paramIdx: 0, paramFlowItemList: [{ object: 7, count: 4 }] })] as any;
    const instances = await fleet.start(2, { paramFlow });
    const passed = [];
    for (const value of ['a', '{a}', '', 7, '7', 'x'.repeat(1e6)])
      passed.push(await burst(instances, 5, key(value)));
    expect(passed).toEqual([2, 2, 2, 4, 0, 2]);
    expect(await attempt(instances[0]!, key('a'))).toMatchObject({ kind: 'param' });
  });

  it('charges all of a list of keys, or none', async () => {
    const [a, b] = await fleet.start(2, { paramFlow: [hourly(1, { paramIdx: 0 })] as any });
    const many = Array.from({ length: 1000 }, (_, i) => `k${i}`);
    expect(await burst(a!, 1, key('k999'))).toBe(1);
    expect(await burst(b!, 1, key(many))).toBe(0);
    expect(await burst(b!, 2, key(many.slice(0, -1)))).toBe(1);
  });

  it('refunds successes, and locks out failures everywhere', async () => {
    const [a, b] = await fleet.start(2, {
      paramFlow: [hourly(2, { paramIdx: 0, countOnly: 'failures' })] as any,
    });
    for (let i = 0; i < 6; i++) expect(await burst(a!, 1, key('bob'))).toBe(1);
    await flushed(a!);
    for (const sentinel of [a, b]) (await hold(sentinel!, key('Bob '))).exit('error');
    expect(await burst([a!, b!], 1, key('bob'))).toBe(0);
  });

  it('tells observers of Redis’s verdicts', async () => {
    const [a] = await fleet.start(1, { paramFlow: [hourly(1, { paramIdx: 0 })] as any });
    const verdicts: unknown[] = [];
    a!.observe({ keyChecked: (_call, _rule, name, refused) => verdicts.push([name, refused]) });
    for (let i = 0; i < 3; i++) await attempt(a!, key('k'));
    expect(verdicts).toEqual([
      ['k', false],
      ['k', true],
      ['k', true],
    ]);
  });
});

describe('a call that does not run spends nothing', () => {
  it('when another shared rule refuses it', async () => {
    const instances = await fleet.start(2, {
      paramFlow: [hourly(1, { paramIdx: 0 })],
      flow: [hourly(3)],
    } as any);
    const passed = [];
    for (const value of 'abcd') passed.push(await burst(instances, 20, key(value)));
    expect(passed).toEqual([1, 1, 1, 0]);
    instances[0]!.loadRules({ flow: [] });
    expect(await burst(instances[0]!, 5, key('d'))).toBe(1);
  });

  it('when a local rule refuses it', async () => {
    const [a] = await fleet.start(1, {
      flow: [hourly(5), { count: 2, durationInSec: 60, clusterMode: false }] as any,
    });
    const [b] = await fleet.start(1, { flow: [hourly(5)] as any });
    expect([await burst(a!, 20), await burst(b!, 20)]).toEqual([2, 3]);
  });

  it('of a local rule, when Redis refuses it', async () => {
    const local = { count: 5, durationInSec: 60, clusterMode: false };
    const [a] = await fleet.start(1, { flow: [hourly(2), local] as any });
    expect(await burst(a!, 5)).toBe(2);
    a!.loadRules(shared({ flow: [local] }));
    expect(await burst(a!, 5)).toBe(3);
  });

  it.each(['before Redis is asked', 'while Redis is asked', 'after Redis has agreed'])(
    'cancelled %s',
    async (when) => {
      const [a, b] = await fleet.start(2, { flow: [hourly(3)] as any });
      const entries = [a!.enter('r'), a!.enter('r')] as any[];
      if (when === 'while Redis is asked') await new Promise(setImmediate);
      if (when === 'after Redis has agreed') await entries[1].confirmation;
      for (const entry of entries) entry.exit('cancelled');
      await entries[1].confirmation;
      await flushed(a!);
      expect(await burst(b!, 5)).toBe(3);
    },
  );

  it('when its instance closes while it queues', async () => {
    const flow = [{ count: 1, durationInSec: 100, controlBehavior: 'queue', maxQueueingTimeMs: 1e6 }] as any;
    const [a, b] = await fleet.start(2, { flow });
    await hold(a!);
    const queued = burst(a!, 5);
    await flushed(a!);
    await a!.close();
    expect(await queued).toBe(0);
    expect(Math.round((await enter(b!)).waitMs / 100_000)).toBe(1);
  });
});

describe('dry runs', () => {
  it.each([
    ['rule', { dryRun: true }, {}],
    ['engine', {}, { dryRun: true }],
  ])('of a %s report what the cluster would refuse, and make no call wait', async (_name, rule, engine) => {
    const instances = await fleet.start(2, { flow: [hourly(3, rule)] as any }, { engine });
    const blocks: any[] = [];
    for (const each of instances) each.events.subscribe((event) => blocks.push(event));
    for (const each of instances) {
      for (let i = 0; i < 5; i++) expect(each.enter('r')).toMatchObject({ running: true });
      await flushed(each);
    }
    expect(blocks).toEqual(Array(7).fill(expect.objectContaining({ type: 'block', dryRun: true })));
  });

  it('report a list of keys once, and charge all of it or none', async () => {
    const [a] = await fleet.start(1, { paramFlow: [hourly(1, { paramIdx: 0, dryRun: true })] as any });
    for (const list of ['ab', 'abc', 'c']) await attempt(a!, key([...list]));
    await flushed(a!);
    expect(a!.resource('r').totals).toMatchObject({ passed: 3, dryRunRefused: 1 });
  });

  it.each([
    ['shared', true],
    ['local', false],
  ])(
    'of the engine stop at the first rule that would refuse, when that is %s',
    async (_name, clusterMode) => {
      const rules = { paramFlow: [hourly(1, { paramIdx: 0, clusterMode })], flow: [hourly(3)] } as any;
      const [a] = await fleet.start(1, rules, { engine: { dryRun: true } });
      const kinds: string[] = [];
      a!.events.subscribe((event) => event.type === 'block' && kinds.push(event.kind));
      for (const value of 'aaabcda') {
        await attempt(a!, key(value));
        await flushed(a!);
      }
      expect(kinds).toEqual(['param', 'param', 'flow', 'param']);
    },
  );

  it('do not count calls that a real rule refuses, nor quick calls as running at once', async () => {
    const flow = [
      hourly(4),
      { count: 1, grade: 'concurrency', dryRun: true },
      hourly(4, { dryRun: true }),
    ] as any;
    const [a] = await fleet.start(1, { flow });
    for (let i = 0; i < 8; i++) await attempt(a!);
    a!.loadRules(shared({ flow: flow.slice(1, 2) }));
    for (let i = 0; i < 8; i++) (a!.enter('r') as any).exit();
    await flushed(a!);
    expect(a!.resource('r').totals).toMatchObject({ passed: 12, dryRunRefused: 0 });
  });
});

describe('the load on Redis', () => {
  it('is one script for a tick’s calls', async () => {
    const [a] = await fleet.start(1, { flow: [hourly(1e6, { resource: '*' })] as any });
    const scripts = batchesOf(a!);
    await Promise.all([burst(a!, 400, {}, 'one'), burst(a!, 400, {}, 'two')]);
    expect(scripts).toHaveBeenCalledTimes(1);
  });

  it.each([
    ['a limit', { flow: [hourly(5)] }],
    ['a key', { paramFlow: [hourly(5, { paramIdx: 0 })] }],
    ['a lockout', { paramFlow: [hourly(5, { paramIdx: 0, countOnly: 'failures' })] }],
    ['concurrency', { flow: [{ count: 5, grade: 'concurrency' }] }],
  ])('is next to nothing for a flood against %s that is spent', async (_name, rules) => {
    const [a, b] = await fleet.start(2, rules as any);
    for (let i = 0; i < 5; i++) await hold(a!, key('k'));
    const scripts = batchesOf(b!);
    for (let i = 0; i < 3000; i++) expect(await attempt(b!, key('k'))).toBeDefined();
    expect(scripts.mock.calls.length).toBeLessThan(150);
  });

  it('is keys that all expire', async () => {
    const behaviours = ['reject', 'queue', 'token-bucket', 'warm-up', 'warm-up-queue'];
    const flow = behaviours.map((controlBehavior) => ({
      count: 1000,
      durationInSec: 60,
      controlBehavior,
      maxQueueingTimeMs: 5000,
    }));
    const paramFlow = [
      hourly(5, { paramIdx: 0, countOnly: 'failures' }),
      { paramIdx: 0, count: 50, grade: 0 },
    ];
    const [a] = await fleet.start(1, { flow, paramFlow } as any);
    for (const value of 'aab') await enter(a!, key(value));
    (await hold(a!, key('b'))).exit();
    await flushed(a!);
    const keys: string[] = await fleet.redis.call('keys', '*');
    expect(keys.length).toBeGreaterThanOrEqual(12);
    for (const name of keys) expect([name, await fleet.redis.call('pttl', name)]).not.toEqual([name, -1]);
  });

  it('is no key for a refused call, nor for one that is refunded', async () => {
    const paramFlow = [hourly(5, { paramIdx: 0, countOnly: 'failures' })];
    const [a] = await fleet.start(1, { flow: [hourly(3)], paramFlow } as any);
    for (let i = 0; i < 50; i++) await attempt(a!, key(`user-${i}`));
    await flushed(a!);
    expect(await fleet.redis.call('keys', '*user-*')).toEqual([]);
  });

  it('is a queue of bounded size, however many calls leave the middle of it', async () => {
    const [a] = await fleet.start(1, {
      flow: [{ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 1e7 }] as any,
    });
    const entries = await Promise.all(Array.from({ length: 1000 }, () => enter(a!)));
    for (let i = 0; i < 1000; i += 2) entries[i].exit('cancelled');
    await flushed(a!);
    const [name] = await fleet.redis.call('keys', '*{r}*:');
    expect(await fleet.redis.call('strlen', name)).toBeLessThan(1000);

    // The gaps near the end are the ones that are kept.
    for (let i = 981; i < 1000; i += 2) entries[i].exit('cancelled');
    const next = await enter(a!);
    expect(next.startsAt).toBeLessThan(entries[985].startsAt);
  });

  it('is a window of bounded size, however many calls it holds', async () => {
    const [a] = await fleet.start(1, { flow: [hourly(1e9)] as any });
    for (let i = 0; i < 4000; i++) await attempt(a!);
    const [name] = await fleet.redis.call('keys', '*{r}*');
    expect(await fleet.redis.call('strlen', name)).toBeLessThan(17_000);
    expect(a!.quotas(await hold(a!))).toMatchObject([{ remaining: 1e9 - 4001 }]);
  });
});
