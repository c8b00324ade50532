import { Sentinel } from 'nestjs-sentinel/core';
import { authority, degrade, engineWith, flow, paramFlow, sum } from './engine';

// Each case is one in which Java Sentinel 1.8.9 gives another, wrong, result.

const queue = { count: 10, controlBehavior: 'queue', maxQueueingTimeMs: 500 };
const tripsAtOnce = { grade: 'error-count', count: 0, minRequestAmount: 1, timeWindow: 10 };

describe.each([1000, 2])('where we differ from Java Sentinel, with sampleCount %d', (sampleCount) => {
  const engine = (rules) => engineWith(rules, { sampleCount });

  describe('queues', () => {
    it.each([600, 1500, 2500])('keep a rate of %d whose gap is no whole millisecond', async (count) => {
      const fast = { count, maxQueueingTimeMs: 20 };
      const plain = engine(flow({ ...fast, controlBehavior: 'queue' }));
      const warmed = engine(flow({ ...fast, controlBehavior: 'warm-up-queue', warmUpPeriodSec: 1 }));
      const keyed = engine(paramFlow({ ...fast, controlBehavior: 'queue', paramIdx: 0 }));
      const lastSeconds = [
        (await plain.offer(2 * count, 2)).at(-1),
        (await warmed.offer(2 * count, 4)).at(-1),
        (await keyed.offer(2 * count, 2, { args: ['a'] })).at(-1),
      ];
      for (const started of lastSeconds) expect(Math.abs(started - count)).toBeLessThanOrEqual(1);
    });

    it('take a count below 0.5, and the other rules still load', () => {
      const { burst } = engine(flow({ ...queue, count: 0.3 }, { resource: 'other', count: 1 }));
      expect([burst(50), burst(50, { resource: 'other' })]).toEqual([1, 1]);
    });

    it('lose no place to calls that a later rule refuses', () => {
      const { burst } = engine(flow(queue, { count: 0, strategy: 'chain', refResource: 'bad' }));
      expect([burst(6, { context: 'bad' }), burst(6)]).toEqual([0, 6]);
    });

    it('hold no call that an open breaker will refuse', async () => {
      const { call, clock } = engine({ ...flow(queue), ...degrade(tripsAtOnce) });
      call({ outcome: 'error' });
      await clock.advance(1000);
      expect(Array.from({ length: 8 }, () => call().kind)).toEqual(new Array(8).fill('degrade'));
    });

    it('count waiting calls against a concurrency limit', () => {
      const { enter } = engine(
        flow({ ...queue, maxQueueingTimeMs: 5000 }, { grade: 'concurrency', count: 2 }),
      );
      expect(Array.from({ length: 20 }, () => enter()).filter(({ admitted }) => admitted)).toHaveLength(2);
    });

    it('do not count the wait as response time', async () => {
      const slowAbove50 = { count: 50, slowRatioThreshold: 0.5, timeWindow: 10 };
      const { burst, clock, eventsOf } = engine({
        ...flow({ ...queue, maxQueueingTimeMs: 900 }),
        ...degrade(slowAbove50),
      });
      expect(burst(10)).toBe(10);
      await clock.advance(1000);
      expect([burst(5), eventsOf('breaker')]).toEqual([5, []]);
    });

    it('for keys admit a wait equal to the maximum', () => {
      expect(engine(paramFlow({ ...queue, paramIdx: 0 })).burst(20, { args: ['a'] })).toBe(6);
    });

    it('for "other" are one for each caller', () => {
      const { burst } = engine(flow({ ...queue, limitApp: 'other' }));
      expect([burst(20, { origin: 'x' }), burst(20, { origin: 'y' })]).toEqual([6, 6]);
    });
  });

  describe('warm-up', () => {
    const warmUp = (count, warmUpPeriodSec = 10, controlBehavior = 'warm-up') =>
      engine(flow({ count, warmUpPeriodSec, controlBehavior }));

    it.each(['warm-up', 'warm-up-queue'])('%s rises to a count below the cold factor', async (behaviour) => {
      const started = await warmUp(2, 10, behaviour).offer(10, 60);
      expect([started[0], ...started.slice(-3)]).toEqual([1, 2, 2, 2]);
    });

    it('warms under batches above its cold rate', async () => {
      const started = await warmUp(30).offer(2, 60, { cost: 11 });
      expect([started[0], started.at(-1)]).toEqual([1, 2]);
    });

    it('cools from exactly the warning line', async () => {
      const { burst, clock } = warmUp(10);
      // 50 passes take the tokens from 100 to the line at 50.
      for (const calls of [3, 3, 3, 3, 3, 4, 4, 4, 5, 5, 6, 7]) {
        expect(burst(calls)).toBe(calls);
        await clock.advance(1000);
      }
      expect(burst(20)).toBe(10);
      await clock.advance(600_000);
      expect(burst(20)).toBe(3);
    });

    it('starts at exactly a third', () => expect(warmUp(45, 57).burst(45)).toBe(15));
  });

  describe('fail-fast limits', () => {
    it('read a count of 0.5 as one call in two seconds', async () => {
      expect(sum(await engine(flow({ count: 0.5 })).offer(5, 60))).toBe(30);
      expect(sum(await engine(paramFlow({ count: 0.5, paramIdx: 0 })).offer(5, 60, { args: ['a'] }))).toBe(
        30,
      );
    });

    it('let no prioritized call past an open breaker', async () => {
      const { burst, call, clock } = engine({ ...flow({ count: 5 }), ...degrade(tripsAtOnce) });
      burst(4);
      call({ outcome: 'error' });
      await clock.advance(700);
      expect(burst(5, { prioritized: true })).toBe(0);
    });

    it('book a borrowed pass under every limit', async () => {
      const { burst, clock } = engine(flow({ count: 5, limitApp: 'a' }, { count: 5 }));
      burst(5, { origin: 'a' });
      await clock.advance(700);
      expect(burst(5, { origin: 'a', prioritized: true })).toBe(5);
      await clock.advance(300);
      expect(burst(5, { origin: 'b' })).toBe(0);
    });

    it('hold after thousands of other resources and contexts', () => {
      const { burst, call } = engine(
        flow({ count: 0 }, { resource: 'q', count: 0, strategy: 'chain', refResource: 'last' }),
      );
      for (let i = 0; i < 7000; i++) call({ resource: `r${i}`, context: `c${i}` });
      expect([burst(100), burst(100, { resource: 'q', context: 'last' })]).toEqual([0, 0]);
    });

    it.each([501, 502])('run in the order listed (beside a queue of %d ms)', (maxQueueingTimeMs) => {
      const closed = { count: 0, durationInSec: 2 };
      const closedQueue = { ...queue, count: 0, maxQueueingTimeMs };
      expect(engine(flow(closed, closedQueue)).call().rule.controlBehavior).toBe('reject');
      expect(engine(flow(closedQueue, closed)).call().rule.controlBehavior).toBe('queue');
    });
  });

  describe('a reload', () => {
    const unrelated = { resource: 'other', count: 1 };

    it('keeps an unchanged rule warm', async () => {
      const rule = { count: 100, controlBehavior: 'warm-up', warmUpPeriodSec: 3 };
      const { offer, sentinel } = engine(flow(rule));
      await offer(200, 8);
      sentinel.loadRules(flow(unrelated, rule));
      expect(await offer(200, 1)).toEqual([100]);
    });

    it('keeps an unchanged queue full', () => {
      const rule = { ...queue, maxQueueingTimeMs: 900 };
      const { burst, sentinel } = engine(flow(rule));
      expect(burst(20)).toBe(10);
      sentinel.loadRules(flow(unrelated, rule));
      expect(burst(20)).toBe(0);
    });
  });

  describe('hot parameters', () => {
    it('spend nothing on calls that a flow rule refuses', async () => {
      const { burst, offer, clock } = engine({
        ...paramFlow({ paramIdx: 0, count: 5, durationInSec: 60 }),
        ...flow({ count: 1 }),
      });
      expect(burst(5, { args: ['a'] })).toBe(1);
      await clock.advance(1000);
      expect(sum(await offer(1, 6, { args: ['a'] }))).toBe(4);
    });

    it('count a negative index from the end of each call', () => {
      const { burst, call } = engine(paramFlow({ paramIdx: -1, count: 1 }));
      call({ args: ['first'] });
      expect(sum(Array.from({ length: 20 }, (_, i) => burst(1, { args: [i, 'same'] })))).toBe(1);
    });

    it('admit a caller who keeps exactly to the limit', async () => {
      expect(sum(await engine(paramFlow({ paramIdx: 0, count: 1 })).offer(1, 60, { args: ['a'] }))).toBe(60);
    });
  });

  describe('breakers', () => {
    it('give up on a probe that never ends', async () => {
      const { call, enter, clock, offer } = engine(degrade({ ...tripsAtOnce, timeWindow: 1 }));
      call({ outcome: 'error' });
      await clock.advance(1000);
      expect(enter().admitted).toBe(true);
      expect(await offer(2, 3)).toEqual([0, 2, 2]);
    });

    it('let only the probe decide', async () => {
      const { call, enter, clock, burst } = engine(degrade(tripsAtOnce));
      const old = enter();
      call({ outcome: 'error' });
      await clock.advance(10_000);
      const probe = enter();
      old.exit();
      expect(burst(50)).toBe(0);
      probe.exit('error');
      expect(burst(50)).toBe(0);
    });

    it('open at an error ratio of 1', () => {
      expect(
        engine(degrade({ grade: 'error-ratio', count: 1, timeWindow: 10 })).burst(100, { outcome: 'error' }),
      ).toBe(5);
    });
  });

  describe('authority', () => {
    it('keeps a call with no origin off an allow list', () => {
      expect(engine(authority({ limitApp: 'ops' })).burst(10)).toBe(0);
    });

    it('trims names, and applies a second rule', () => {
      const deny = (limitApp) => ({ strategy: 'deny', limitApp });
      expect(engine(authority(deny('x, y'))).burst(10, { origin: 'y' })).toBe(0);
      expect(engine(authority(deny('x'), deny('y'))).burst(10, { origin: 'y' })).toBe(0);
    });
  });
});

it('gives a key no double allowance across the edge of its window', async () => {
  const { burst, clock } = engineWith(paramFlow({ paramIdx: 0, count: 5 }));
  burst(1, { args: ['a'] });
  await clock.advance(999);
  expect(burst(10, { args: ['a'] })).toBe(4);
  await clock.advance(2);
  expect(burst(10, { args: ['a'] })).toBe(1);
});

it('takes no notice of the wall clock stepping back or forward', () => {
  const sentinel = new Sentinel();
  sentinel.loadRules(
    flow({ count: 10, durationInSec: 3600 }, { resource: 'q', ...queue, maxQueueingTimeMs: 5000 }),
  );
  const wall = Date.now();
  const admitted = [0, -10_000, 7_200_000].map((step) => {
    const spy = jest.spyOn(Date, 'now').mockReturnValue(wall + step);
    const passes = Array.from({ length: 10 }, () => sentinel.enter('api')).filter(({ admitted }) => admitted);
    const queued = sentinel.enter('q');
    spy.mockRestore();
    return [passes.length, queued.admitted];
  });
  expect(admitted).toEqual([
    [10, true],
    [0, true],
    [0, true],
  ]);
});
