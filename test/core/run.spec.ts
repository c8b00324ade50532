import { AsyncLocalStorage } from 'node:async_hooks';
import fc from 'fast-check';
import { BlockException, Sentinel } from 'nestjs-sentinel/core';
import { degrade, engineWith, flow, paramFlow, START } from './engine';

const queue = { count: 10, controlBehavior: 'queue' };
const oneAtATime = { grade: 'concurrency', count: 1 };
const settled = (promise) => promise.catch((error) => error);

describe('run', () => {
  it('resolves with the result, or rejects with a BlockException that has no stack', async () => {
    const { sentinel } = engineWith(flow({ count: 1 }));
    expect(await sentinel.run('api', () => 42)).toBe(42);
    const error = await settled(sentinel.run('api', () => 42));
    expect(error).toBeInstanceOf(BlockException);
    expect(error).toMatchObject({ kind: 'flow', resource: 'api', rule: { count: 1 }, retryAfterMs: 1000 });
    expect(error.stack).not.toMatch(/\n\s+at /);
    expect(new Error('x').stack).toMatch(/\n\s+at /);
  });

  it('starts each queued call at its own time, in its caller’s async context', async () => {
    const { sentinel, clock } = engineWith(flow(queue));
    const storage = new AsyncLocalStorage();
    const work = () => `${storage.getStore()} ${clock.now() - START}`;
    const calls = ['a', 'b', 'c'].map((name) => storage.run(name, () => sentinel.run('api', work)));
    await clock.advance(5000);
    expect(await Promise.all(calls)).toEqual(['a 0', 'b 100', 'c 200']);
  });

  it.each([-1, NaN, Infinity, '2'])('rejects a cost of %p', async (cost: any) => {
    await expect(new Sentinel().run('api', () => {}, { cost })).rejects.toThrow(
      /cost must be a finite number/,
    );
  });

  it('frees the slot after a throw and after a rejection', async () => {
    const { sentinel } = engineWith(flow(oneAtATime));
    const failure = new Error('failed');
    const throwing = () => {
      throw failure;
    };
    expect(await settled(sentinel.run('api', throwing))).toBe(failure);
    expect(await settled(sentinel.run('api', () => Promise.reject(failure)))).toBe(failure);
    expect(await settled(sentinel.run('api', throwing, { exceptionsToIgnore: [undefined] }))).toBe(failure);
    expect(await sentinel.run('api', () => 'free')).toBe('free');
  });

  it('drops the waiting calls of a signal, which never run', async () => {
    const { sentinel, clock, burst } = engineWith(flow(queue));
    const controller = new AbortController();
    const work = jest.fn();
    burst(1);
    const calls = [1, 2, 3].map(() => settled(sentinel.run('api', work, { signal: controller.signal })));
    controller.abort('gone');
    expect(await Promise.all(calls)).toEqual(['gone', 'gone', 'gone']);
    expect(await settled(sentinel.run('api', work, { signal: controller.signal }))).toBe('gone');
    expect(burst(9)).toBe(5);
    await clock.advance(1000);
    expect(work).not.toHaveBeenCalled();
  });

  it('keeps the slot of aborted work until it really ends', async () => {
    const { sentinel, burst } = engineWith(flow(oneAtATime));
    const controller = new AbortController();
    let finish;
    const running = sentinel.run('api', () => new Promise((resolve) => (finish = resolve)), controller);
    controller.abort();
    expect(burst(1)).toBe(0);
    finish();
    await running;
    expect(burst(1)).toBe(1);
  });

  it('counts faults of the work for a breaker, and not those of the caller', async () => {
    const { sentinel } = engineWith({
      ...degrade({ grade: 'error-count', count: 0, minRequestAmount: 1, timeWindow: 1 }),
      ...flow({ resource: 'inner', count: 0 }),
    });
    const after = async (work) => {
      await settled(sentinel.run('api', work, { exceptionsToIgnore: [SyntaxError] }));
      return sentinel.breakers()[0].state;
    };
    expect(await after(() => Promise.reject({ getStatus: () => 404 }))).toBe('closed');
    expect(await after(() => JSON.parse('{}') && Promise.reject(new SyntaxError()))).toBe('closed');
    expect(await after(() => sentinel.run('inner', () => {}))).toBe('closed');
    expect(await after(() => Promise.reject({ statusCode: 502 }))).toBe('open');
  });
});

it('close refuses what waits and what would have to, and lets running calls finish', async () => {
  const { sentinel, enter, clock } = engineWith(flow(queue));
  const running = enter();
  const waiting = settled(sentinel.run('api', () => 'ran'));
  await sentinel.close();
  expect(await waiting).toMatchObject({ kind: 'system' });
  expect([running.running, enter().kind]).toEqual([true, 'system']);
  await clock.advance(100);
  expect(enter().running).toBe(true);
});

it('two engines share nothing', () => {
  const rules = flow({ count: 1 });
  expect([engineWith(rules).burst(2), engineWith(rules).burst(2)]).toEqual([1, 1]);
});

it.each([{ sampleCount: 0 }, { coldFactor: 1 }, { maxKeys: 0.5 }, { slots: [{}] }])(
  'refuses the options %j by name',
  (options: any) => {
    expect(() => new Sentinel(options)).toThrow(new RegExp(`options: ${Object.keys(options)[0]}`));
  },
);

describe('a user’s slot', () => {
  it('can pass, delay or refuse, and its refusal spends nothing', () => {
    const check = (call) =>
      ({ slow: 50, banned: call.options.origin === 'banned' && call.refuse(7) })[call.options.origin];
    const { call } = engineWith(flow({ count: 2 }), { slots: [{ kind: 'authority', check }] });
    expect(call({ origin: 'banned' })).toMatchObject({ kind: 'authority', retryAfterMs: 7 });
    expect([call({ origin: 'slow' }).waitMs, call().waitMs, call().kind]).toEqual([50, 0, 'flow']);
  });

  it('hears of each committed call exactly once', () => {
    const log = [];
    const slot = { check() {}, commit: () => log.push('commit'), exit: (_, outcome) => log.push(outcome) };
    const { enter } = engineWith(flow({ ...queue, maxQueueingTimeMs: 100 }), { slots: [slot] });
    const [running, waiting] = [enter(), enter(), enter()];
    for (const entry of [waiting, running, running]) entry.exit('error');
    expect(log).toEqual(['commit', 'commit', 'cancelled', 'error']);
  });

  it('leaks no slot by throwing', () => {
    const broken = () => {
      throw new Error('broken');
    };
    const { burst, eventsOf } = engineWith(flow(oneAtATime), {
      slots: [{ check() {}, commit: broken, exit: broken }],
    });
    expect(burst(2)).toBe(2);
    expect(eventsOf('fault')[0]).toMatchObject({ message: 'broken' });
  });

  it('cannot pass everything by being async', () => {
    const { call } = engineWith({}, { slots: [{ check: (async () => {}) as any }] });
    expect(call).toThrow(/must return nothing, a wait in ms or call.refuse/);
  });
});

it('settles every call once and returns every slot, through waits, errors, cancels and reloads', () => {
  const ruleSets = [
    {},
    flow({ ...queue, count: 50 }, { grade: 'concurrency', count: 6 }),
    {
      ...flow({ count: 9 }, { limitApp: 'other', grade: 'concurrency', count: 3 }),
      ...degrade({ grade: 1, count: 0.4, timeWindow: 0.2 }),
    },
    paramFlow(
      { paramIdx: 0, grade: 'concurrency', count: 3 },
      { paramIdx: 0, ...queue, maxQueueingTimeMs: 300 },
    ),
  ];
  const step = fc.record({
    gap: fc.nat(60),
    lastsMs: fc.nat(200),
    fails: fc.boolean(),
    prioritized: fc.boolean(),
    key: fc.constantFrom('a', 'b'),
    abortAfterMs: fc.option(fc.nat(150)),
    reload: fc.option(fc.constantFrom(...ruleSets), { freq: 2 }),
  });
  return fc.assert(
    fc.asyncProperty(fc.array(step, { minLength: 30, maxLength: 80 }), async (steps) => {
      const { sentinel, clock, enter } = engineWith(ruleSets[1]);
      const after = (ms, callback) => clock.schedule(clock.now() + ms, callback);
      let runs = 0;
      const calls = [];
      for (const { gap, lastsMs, fails, prioritized, key, abortAfterMs, reload } of steps) {
        await clock.advance(gap);
        if (reload) sentinel.loadRules(reload);
        const controller = new AbortController();
        if (abortAfterMs !== null) after(abortAfterMs, () => controller.abort());
        const work = () =>
          new Promise((resolve, reject) => after(lastsMs, fails ? reject : resolve) && runs++);
        const options = { origin: key, args: [key], prioritized, inbound: true, signal: controller.signal };
        calls.push(settled(sentinel.run('api', work, options)));
      }
      await clock.advance(5000);
      await Promise.all(calls);
      expect(sentinel.resource('api')).toMatchObject({
        meter: { inFlight: 0 },
        totals: { passed: runs, completed: runs },
      });

      sentinel.loadRules({
        degrade: [],
        ...flow({ limitApp: 'other', grade: 'concurrency', count: 3 }),
        ...paramFlow({ paramIdx: 0, grade: 'concurrency', count: 3 }),
        system: [{ maxThread: 3 }],
      });
      const held = [1, 2, 3, 4].map(() => enter({ origin: 'a', args: ['a'], inbound: true }).admitted);
      expect(held).toEqual([true, true, true, false]);
    }),
    { seed: 20270104, numRuns: 60 },
  );
});
