import { engineWith, flow, sum } from './engine';

describe('fail fast', () => {
  it('refuses with the rule, the resource and the time to retry', async () => {
    const { burst, call, clock } = engineWith(flow({ count: 2 }));
    burst(2);
    await clock.advance(300);
    const { admitted, kind, resource, rule, retryAfterMs } = call();
    expect([admitted, kind, resource, rule.count, retryAfterMs]).toEqual([false, 'flow', 'api', 2, 700]);
  });

  it('gives an even caller room as its oldest call expires, however often it was refused', async () => {
    const { offer, burst, call, clock } = engineWith(flow({ count: 10, durationInSec: 10 }));
    await offer(1, 9);
    expect(burst(50)).toBe(1);
    await clock.advance(400);
    expect(call().retryAfterMs).toBe(600);
    await clock.advance(600);
    expect(burst(50)).toBe(1);
  });

  it('counts over a month', async () => {
    const monthMs = 30 * 86_400_000;
    const { burst, clock } = engineWith(flow({ count: 3, durationInSec: monthMs / 1000 }));
    expect(burst(5)).toBe(3);
    await clock.advance(monthMs - 1);
    expect(burst(5)).toBe(0);
    await clock.advance(1);
    expect(burst(5)).toBe(3);
  });

  it('names the later time when two limits are spent', () => {
    const { burst, call } = engineWith(flow({ count: 2 }, { count: 2, durationInSec: 60 }));
    burst(2);
    expect(call().retryAfterMs).toBe(60_000);
  });

  it('names no time for a call that could never pass', () => {
    expect(engineWith(flow({ count: 0 })).call({ cost: 0 })).toMatchObject({
      kind: 'flow',
      retryAfterMs: undefined,
    });
    expect(engineWith(flow({ count: 5 })).call({ cost: 6 })).toMatchObject({
      kind: 'flow',
      retryAfterMs: undefined,
    });
  });

  it('names no time when a later rule would never pass the call', () => {
    const { call } = engineWith(flow({ count: 5 }, { count: 3, durationInSec: 60 }));
    call({ cost: 3 });
    expect(call({ cost: 4 }).retryAfterMs).toBeUndefined();
  });

  it('adds up fractional costs, and charges nothing for a cost of 0', () => {
    const { burst } = engineWith(flow({ count: 3 }));
    expect([burst(50, { cost: 0 }), burst(50, { cost: 0.1 })]).toEqual([50, 30]);
  });

  it.each([1e18, 1e308])('is exact again once a cost of %d has left the window', async (cost) => {
    const { call, offer, burst, sentinel } = engineWith({});
    call({ cost });
    call({ cost });
    await offer(8, 3);
    sentinel.loadRules(flow({ count: 10 }));
    expect(burst(50)).toBe(3);
  });

  it('with sampleCount 2 lets a call that fits now ignore what is borrowed, as Java does', async () => {
    const { call, clock } = engineWith(flow({ count: 20 }), { sampleCount: 2 });
    call({ cost: 2 });
    await clock.advance(600);
    expect(
      [{ cost: 17 }, { cost: 3, prioritized: true }, { cost: 1 }].map((each) => call(each).waitMs),
    ).toEqual([0, 400, 0]);
  });

  it('sees the calls from before it was loaded', () => {
    const { burst, enter, sentinel } = engineWith({});
    burst(4);
    enter({ resource: 'slow' });
    sentinel.loadRules(flow({ count: 5 }, { resource: 'slow', grade: 'concurrency', count: 1 }));
    expect([burst(5), burst(1, { resource: 'slow' })]).toEqual([1, 0]);
  });

  it('gives back what a prioritized call borrowed if it is cancelled', async () => {
    const { burst, enter, clock } = engineWith(flow({ count: 1 }));
    burst(1);
    await clock.advance(600);
    enter({ prioritized: true }).exit('cancelled');
    await clock.advance(400);
    expect(burst(2)).toBe(1);
  });
});

describe('a queue', () => {
  const queue = (count, maxQueueingTimeMs = 500) =>
    engineWith(flow({ count, controlBehavior: 'queue', maxQueueingTimeMs }));

  it.each([1500, 5000])('admits %d a second', async (count) => {
    const [, second] = await queue(count, 10).offer(2 * count, 2);
    expect(Math.abs(second - count)).toBeLessThanOrEqual(1);
  });

  it('admits one in five seconds at 0.2, and none at 0', async () => {
    expect(await queue(0.2).offer(2, 11)).toEqual([1, 0, 0, 0, 0, 1, 0, 0, 0, 0, 1]);
    expect(queue(0).burst(5)).toBe(0);
  });

  it('does not drift over many calls', () => {
    const { enter } = queue(7, 10_000_000);
    expect(Array.from({ length: 7001 }, () => enter().waitMs).at(-1)).toBe(1_000_000);
  });

  it('hands out again the turns at its end that were given up, in any order', () => {
    const { enter } = queue(10);
    const [, second, third, fourth] = [enter(), enter(), enter(), enter()];
    second.exit('cancelled');
    const fifth = enter();
    expect(fifth.waitMs).toBe(400);
    for (const entry of [third, fourth, fifth]) entry.exit('cancelled');
    expect(enter().waitMs).toBe(100);
  });

  it('makes a call wait for the slower of two queues, not for both', () => {
    const { enter } = engineWith(
      flow({ count: 10, controlBehavior: 'queue' }, { count: 4, controlBehavior: 'queue' }),
    );
    expect([enter().waitMs, enter().waitMs]).toEqual([0, 250]);
  });
});

describe('a token bucket', () => {
  it('starts full, refills evenly and holds no more than count plus burst', async () => {
    const { burst, clock } = engineWith(flow({ count: 10, burstCount: 5, controlBehavior: 'token-bucket' }));
    expect(burst(50)).toBe(15);
    await clock.advance(250);
    expect(burst(50)).toBe(2);
    await clock.advance(50);
    expect(burst(50)).toBe(1);
    await clock.advance(60_000);
    expect(burst(50)).toBe(15);
  });

  it('works below one a second, and not at 0', async () => {
    expect(sum(await engineWith(flow({ count: 0.5, controlBehavior: 'token-bucket' })).offer(5, 60))).toBe(
      30,
    );
    expect(engineWith(flow({ count: 0, burstCount: 5, controlBehavior: 'token-bucket' })).burst(5)).toBe(0);
  });
});

describe('warm-up', () => {
  const rule = { count: 30, controlBehavior: 'warm-up', warmUpPeriodSec: 5 };

  it('climbs from a third of its count without a step back', async () => {
    const started = await engineWith(flow(rule)).offer(100, 10);
    expect(started).toEqual([...started].sort((a, b) => a - b));
    expect([started[0], started[7]]).toEqual([10, 30]);
  });

  it('follows coldFactor', () => expect(engineWith(flow(rule), { coldFactor: 5 }).burst(30)).toBe(6));

  it('warms under batches that fill its cold rate only in part', async () => {
    const started = await engineWith(flow(rule)).offer(20, 30, { cost: 6 });
    expect([started[0], started.at(-1)]).toEqual([1, 5]);
  });

  it('warms while it refuses calls, though its window lets fewer through than its cold rate', async () => {
    const { burst, clock } = engineWith(flow({ count: 10, controlBehavior: 'warm-up', warmUpPeriodSec: 10 }));
    const admitted = [];
    // Pairs 700 ms apart fill a window of three again and again, with only two passes in many an epoch second.
    for (let i = 0; i < 60; i++, await clock.advance(700)) admitted.push(burst(2));
    expect([admitted.slice(0, 2), admitted.slice(-10)]).toEqual([[2, 1], new Array(10).fill(2)]);
  });

  it('stays warm when its count changes', async () => {
    const { offer, sentinel } = engineWith(flow(rule));
    await offer(100, 10);
    sentinel.loadRules(flow({ ...rule, count: 15 }));
    expect(await offer(100, 1)).toEqual([15]);
    sentinel.loadRules(flow({ ...rule, count: 40 }));
    expect(await offer(100, 1)).toEqual([40]);
  });

  it('works over a long window and below one a second', async () => {
    const { burst, clock } = engineWith(flow({ ...rule, durationInSec: 60, warmUpPeriodSec: 120 }));
    const minutes = [];
    for (let i = 0; i < 5; i++, await clock.advance(60_000)) minutes.push(burst(50));
    expect([minutes[0], minutes.at(-1)]).toEqual([10, 30]);
    expect(sum(await engineWith(flow({ ...rule, count: 0.5 })).offer(5, 20))).toBe(10);
  });
});

describe('strategies', () => {
  it('relate follows a route however it is spelt, and over a long window', () => {
    const { burst } = engineWith(
      flow({ count: 3, durationInSec: 60, strategy: 'relate', refResource: 'PUT:/stock/{sku}' }),
    );
    expect(burst(10)).toBe(10);
    burst(3, { resource: 'PUT /stock/:id' });
    expect(burst(10)).toBe(0);
  });

  it('relate works in both directions at once', () => {
    const yields = (resource, refResource) => ({
      resource,
      refResource,
      strategy: 'relate',
      grade: 'concurrency',
      count: 1,
    });
    const { enter } = engineWith(flow(yields('a', 'b'), yields('b', 'a')));
    const first = enter({ resource: 'a' });
    expect(enter({ resource: 'b' }).admitted).toBe(false);
    first.exit();
    expect([enter({ resource: 'b' }).admitted, enter({ resource: 'a' }).admitted]).toEqual([true, false]);
  });

  it('chain follows an entrance however it is spelt', () => {
    const { burst } = engineWith(flow({ count: 1, strategy: 'chain', refResource: '/a/{id}' }));
    expect([burst(3, { context: 'GET /a/:n' }), burst(3, { context: 'GET /b' }), burst(3)]).toEqual([
      1, 3, 3,
    ]);
  });

  it('chain for one caller counts the whole entrance and refuses only that caller', () => {
    const { burst } = engineWith(flow({ count: 2, strategy: 'chain', refResource: 'in', limitApp: 'a' }));
    expect([burst(5, { context: 'in', origin: 'b' }), burst(5, { context: 'in', origin: 'a' })]).toEqual([
      5, 0,
    ]);
  });
});

describe('patterns', () => {
  it('limit each matching resource separately, on top of its own rules', () => {
    const { burst } = engineWith(
      flow({ resource: '*', count: 5 }, { resource: 'report-\\d+', regex: true, count: 2 }, { count: 9 }),
    );
    const names = ['report-1', 'report-2', 'my-report-1', 'report-1x', 'api'];
    expect(names.map((resource) => burst(20, { resource }))).toEqual([2, 2, 5, 5, 5]);
  });

  it('still hold when names come from user input without end', async () => {
    const { burst, call, sentinel, clock, eventsOf } = engineWith(
      flow({ resource: 'user-.*', regex: true, count: 1 }, { count: 1 }),
    );
    for (let i = 0; i < 21_000; i++) call({ resource: `user-${i}` });
    expect(sentinel.resources()).toHaveLength(20_001);
    expect(call({ resource: 'user-new' })).toMatchObject({ admitted: false, resource: 'user-new' });
    expect([burst(3), burst(3, { resource: 'free' })]).toEqual([1, 3]);
    expect(eventsOf('warning')).toHaveLength(1);
    sentinel.loadRules({ authority: [{ resource: 'free', limitApp: 'ops' }] });
    expect([burst(1, { resource: 'free' }), burst(1, { resource: 'innocent' })]).toEqual([0, 1]);

    await clock.advance(1000);
    expect([burst(3, { resource: 'user-x' }), burst(3, { resource: 'user-y' })]).toEqual([1, 1]);
  });
});

describe('dry run', () => {
  it('reports exactly what the rule would have refused', async () => {
    const { offer, eventsOf } = engineWith(flow({ count: 10, dryRun: true }));
    expect(await offer(16, 3, { origin: 'web' })).toEqual([16, 16, 16]);
    expect(eventsOf('block')).toHaveLength(18);
    expect(eventsOf('block')[0]).toMatchObject({
      kind: 'flow',
      resource: 'api',
      origin: 'web',
      dryRun: true,
    });
  });

  it('makes no call wait, also as an engine option', () => {
    const { enter, eventsOf } = engineWith(
      flow({ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 1000 }),
      { dryRun: true },
    );
    expect([enter().running, enter().running, enter().running]).toEqual([true, true, true]);
    expect(eventsOf('block')).toHaveLength(1);
  });

  it('as an engine option reports each call once, and just those that the rules together would refuse', async () => {
    const rules = flow({ count: 10, durationInSec: 60 }, { count: 2 });
    const [real, dry] = [engineWith(rules), engineWith(rules, { dryRun: true })];
    for (const { offer } of [real, dry]) await offer(10, 6);
    expect(dry.eventsOf('block')).toEqual(
      real.eventsOf('block').map((event) => ({ ...event, dryRun: true, retryAfterMs: expect.any(Number) })),
    );
  });

  it('does not take the origin that it names out of "other"', () => {
    const { burst } = engineWith(
      flow({ count: 1, limitApp: 'other' }, { count: 9, limitApp: 'a', dryRun: true }),
    );
    expect(burst(5, { origin: 'a' })).toBe(1);
  });
});

describe('quotas', () => {
  it.each([
    [
      { count: 5, durationInSec: 10 },
      { limit: 5, windowMs: 10_000, remaining: 3, resetMs: 10_000 },
    ],
    [
      { count: 5, grade: 'concurrency' },
      { limit: 5, windowMs: undefined, remaining: 3 },
    ],
    [
      { count: 5, controlBehavior: 'token-bucket' },
      { remaining: 3, resetMs: 200 },
    ],
    [{ count: 10, controlBehavior: 'queue' }, { remaining: 4 }],
    [
      { count: 9, controlBehavior: 'warm-up' },
      { limit: 9, remaining: 1 },
    ],
  ])('of %j after two calls', (rule, quota) => {
    const { enter, burst, sentinel } = engineWith(flow(rule));
    enter();
    expect(sentinel.quotas(enter())).toMatchObject([quota]);
    expect(Array.from({ length: 9 }, () => enter()).filter(({ admitted }) => admitted)).toHaveLength(
      quota.remaining,
    );
    expect(burst(1)).toBe(0);
  });
});
