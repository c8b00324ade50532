import fc from 'fast-check';
import { Sentinel } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';
import { MAX_RESOURCES } from '../../lib/core/resources';
import { Callers } from '../../lib/core/statistics/callers';
import { MOST_TALLIES } from '../../lib/core/statistics/tally-table';
import { History } from '../../lib/core/statistics/history';
import { responseTimes } from '../../lib/core/statistics/traffic';

function setUp() {
  const clock = new ManualClock(1_000_000);
  const sentinel = new Sentinel({ clock });
  const call = (resource: string, options = {}) => {
    const entry = sentinel.enter(resource, options);
    if (entry.admitted) entry.exit();
  };
  return { clock, sentinel, call };
}

describe('History', () => {
  it('records each second on its own, and none of what came before it', async () => {
    const { clock, sentinel, call } = setUp();
    sentinel.loadRules({ flow: [{ resource: 'a', count: 3 }] });
    call('b');
    const history = new History(sentinel);
    for (let i = 0; i < 5; i++) call('a');
    await clock.advance(2000);
    call('b');
    await clock.advance(1000);

    expect(history.series('a').map(({ atMs, passed, refused }) => [atMs, passed, refused])).toEqual([
      [1_000_000, 3, 2],
      [1_001_000, 0, 0],
      [1_002_000, 0, 0],
    ]);
    expect(history.series(undefined).map(({ passed }) => passed)).toEqual([3, 0, 1]);
    expect([...history.each(1_001_000)].map(([resource, atMs]) => [resource, atMs])).toEqual([
      ['b', 1_002_000],
    ]);
  });

  it('gives the mean and percentiles of response times', async () => {
    const { clock, sentinel } = setUp();
    const history = new History(sentinel);
    const entries = Array.from({ length: 100 }, () => sentinel.enter('a') as any);
    await clock.advance(20);
    entries.slice(0, 90).forEach((entry) => entry.exit());
    await clock.advance(280);
    entries.slice(90).forEach((entry) => entry.exit('error'));
    await clock.advance(700);

    const [second] = history.series('a');
    expect(second).toMatchObject({ completed: 100, errors: 10 });
    expect(responseTimes(second)).toEqual({ meanMs: 48, p50Ms: expect.closeTo(20.56, 1), p99Ms: 340 });
  });

  it('times every call once, however many end between two samples', async () => {
    const property = fc.asyncProperty(
      fc.array(fc.nat(700), { minLength: 1, maxLength: 4 }),
      async (bursts) => {
        const { clock, sentinel } = setUp();
        const history = new History(sentinel);
        for (const calls of bursts) {
          const entries = Array.from({ length: calls }, (_, i) => sentinel.enter(`r${i % 3}`) as any);
          await clock.advance(20);
          entries.forEach((entry) => entry.exit());
          await clock.advance(980);
        }
        const timed = history
          .series(undefined)
          .map(({ responseMsSum, responseCounts }) => [responseMsSum, responseCounts.at(-1) ?? 0]);
        expect(timed).toEqual(bursts.map((calls) => [20 * calls, calls]));
      },
    );
    await fc.assert(property, { seed: 6, numRuns: 20 });
  });

  it('keeps five minutes', async () => {
    const { clock, sentinel } = setUp();
    const history = new History(sentinel);
    await clock.advance(400_000);
    expect(history.series(undefined)).toHaveLength(300);
    expect(history.series(undefined)[0].atMs).toBe(1_100_000);
  });

  it('spreads a late sample over the seconds missed', () => {
    let now = 0;
    let due = () => {};
    const clock = { now: () => now, schedule: (_at, callback) => ((due = callback), { cancel() {} }) };
    const sentinel = new Sentinel({ clock });
    const history = new History(sentinel);
    for (let i = 0; i < 30; i++) sentinel.enter('a');
    now = 3400;
    due();
    expect(history.series('a').map(({ passed }) => passed)).toEqual([10, 10, 10]);
  });

  it('loses no call and counts none twice', async () => {
    const steps = fc.array(fc.tuple(fc.constantFrom('a', 'b', 'c'), fc.nat(1500)), { maxLength: 30 });
    const property = fc.asyncProperty(steps, async (calls) => {
      const { clock, sentinel, call } = setUp();
      const history = new History(sentinel);
      for (const [resource, gapMs] of calls) {
        call(resource);
        await clock.advance(gapMs);
      }
      await clock.advance(1000);
      const { resources } = history.recent(300);
      for (const name of ['a', 'b', 'c']) {
        expect(resources.get(name)?.passed ?? 0).toBe(calls.filter(([each]) => each === name).length);
      }
    });
    await fc.assert(property, { seed: 6, numRuns: 30 });
  });
});

describe('Callers', () => {
  it('tallies origins, contexts and keys, and forgets them within a minute', async () => {
    const { clock, sentinel, call } = setUp();
    sentinel.loadRules({ paramFlow: [{ resource: 'pay', paramIdx: 0, count: 1 }] });
    const callers = new Callers(sentinel);
    for (let i = 0; i < 3; i++) call('pay', { origin: 'free', context: 'checkout', args: ['bob'] });
    await clock.advance(59_000);
    const tally = { resource: 'pay', passed: 1, refused: 2 };
    expect(callers.origins.list(Infinity)).toEqual([{ ...tally, name: 'free' }]);
    expect(callers.contexts.list(10, 'pay')).toEqual([{ ...tally, name: 'checkout' }]);
    expect(callers.keys.list(10)).toEqual([{ ...tally, name: 'bob' }]);
    await clock.advance(1000);
    expect(callers.origins.list(Infinity)).toEqual([]);
  });

  it('counts every call once, however many origins and resources there are and whenever it is read', () => {
    const step = fc.record({
      resource: fc.nat(4),
      origin: fc.nat(24),
      reads: fc.nat(40),
    });
    const property = fc.property(fc.array(step, { minLength: 100, maxLength: 300 }), (steps) => {
      const { sentinel, call } = setUp();
      sentinel.loadRules({ authority: [{ resource: '*', limitApp: 'o1,o20', strategy: 'deny' }] });
      const callers = new Callers(sentinel);
      const expected = {};
      for (const { resource, origin, reads } of steps) {
        call(`r${resource}`, { origin: `o${origin}` });
        (expected[`r${resource} o${origin}`] ??= [0, 0])[Number(origin === 1 || origin === 20)]++;
        if (reads === 0) callers.origins.list(Infinity);
      }
      const found = callers.origins
        .list(Infinity)
        .map((each) => [`${each.resource} ${each.name}`, [each.passed, each.refused]]);
      expect(Object.fromEntries(found)).toEqual(expected);
    });
    fc.assert(property, { seed: 6, numRuns: 15 });
  });

  it('lists the busiest of the turn under way and the one before it', async () => {
    const burst = fc.record({
      resource: fc.constantFrom('a', 'b'),
      origins: fc.nat(80),
      calls: fc.integer({ min: 1, max: 8 }),
      gapMs: fc.constantFrom(0, 0, 10_000, 30_000),
      most: fc.integer({ min: 1, max: 100 }),
    });
    const property = fc.asyncProperty(fc.array(burst, { minLength: 5, maxLength: 12 }), async (bursts) => {
      const { clock, sentinel, call } = setUp();
      const callers = new Callers(sentinel);
      const turn = () => Math.floor((clock.now() - 1_000_000) / 30_000);
      const made = [];
      for (const { resource, origins, calls, gapMs, most } of bursts) {
        for (let i = 0; i < origins * calls; i++) {
          call(resource, { origin: `o${i % origins}` });
          made.push({ resource, name: `o${i % origins}`, turn: turn() });
        }
        await clock.advance(gapMs);

        const expected: Record<string, number> = {};
        for (const each of made) {
          if (each.resource === resource && each.turn >= turn() - 1)
            expected[each.name] = (expected[each.name] ?? 0) + 1;
        }
        const listed = callers.origins.list(most, resource).sort((a, b) => b.passed - a.passed);
        const busiest = Object.values(expected).sort((a, b) => b - a);
        expect(listed.map(({ passed }) => passed)).toEqual(busiest.slice(0, most));
        expect(listed.map(({ name }) => expected[name])).toEqual(busiest.slice(0, most));
      }
    });
    await fc.assert(property, { seed: 6, numRuns: 40 });
  });

  it('keeps a busy origin through a flood of new ones', () => {
    const { sentinel, call } = setUp();
    const callers = new Callers(sentinel);
    for (let i = 0; i < 5; i++) call('a', { origin: 'busy' });
    for (let i = 0; i < MOST_TALLIES * 3; i++) call('a', { origin: `once-${i}` });
    expect(callers.origins.list(Infinity).length).toBeLessThanOrEqual(MOST_TALLIES);
    expect(callers.origins.list(1)[0]).toMatchObject({ name: 'busy', passed: 5 });
  });

  it('keeps an origin that becomes busy during a flood, after a turn that was full of others', async () => {
    const { clock, sentinel, call } = setUp();
    const callers = new Callers(sentinel);
    for (let i = 0; i < MOST_TALLIES * 5; i++) call('a', { origin: `old-${i % (MOST_TALLIES / 2)}` });
    await clock.advance(30_000);
    for (let i = 0; i < MOST_TALLIES * 2; i++) call('a', { origin: i % 2000 === 0 ? 'busy' : `once-${i}` });
    expect(callers.origins.list(1)).toEqual([{ resource: 'a', name: 'busy', passed: 20, refused: 0 }]);
  });

  it('tells apart long names, and pairs that have the same letters', () => {
    const { sentinel, call } = setUp();
    const callers = new Callers(sentinel);
    const pairs = [
      ['ab', 'c'],
      ['a', 'bc'],
      ...Array.from({ length: 1200 }, (_, i) => ['a', 'x'.repeat(200) + i]),
    ];
    for (const [resource, context] of [...pairs, ...pairs]) call(resource, { context });
    expect(callers.contexts.list(Infinity)).toEqual(
      pairs.map(([resource, name]) => ({ resource, name, passed: 2, refused: 0 })),
    );
  });

  it('keeps one tally for a resource that is forgotten and comes back', async () => {
    const { clock, sentinel, call } = setUp();
    const callers = new Callers(sentinel);
    call('a', { origin: 'bob' });
    const first = sentinel.resources()[0];
    await clock.advance(2000);
    for (let i = 0; i < MAX_RESOURCES; i++) call(`r${i}`);
    await clock.advance(2000);
    call('a', { origin: 'bob' });
    expect(sentinel.resources().includes(first)).toBe(false);
    expect(callers.origins.list(10)).toEqual([{ resource: 'a', name: 'bob', passed: 2, refused: 0 }]);
  });

  it('asks for the call context only for as long as it was told to', async () => {
    const { clock, sentinel } = setUp();
    const callers = new Callers(sentinel);
    expect(sentinel.needsCallContext).toBe(false);
    callers.followCalls(5000);
    expect(sentinel.needsCallContext).toBe(true);
    await clock.advance(5000);
    expect(sentinel.needsCallContext).toBe(false);
  });
});
