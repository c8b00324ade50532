import { degrade, engineWith, flow } from './engine';

const tripsAtOnce = { grade: 'error-count', count: 0, minRequestAmount: 1, timeWindow: 10 };
const fail = { outcome: 'error' };

/** A breaker that has been open for its whole time, so the next call is a probe. */
async function dueForProbe(rule = {}, otherRules = {}) {
  const engine = engineWith({ ...degrade({ ...tripsAtOnce, ...rule }), ...otherRules });
  engine.call(fail);
  await engine.clock.advance(10_000);
  return { ...engine, state: () => engine.sentinel.breakers()[0].state };
}

describe('a breaker', () => {
  it('reports each change of state, and when to retry', async () => {
    const { call, clock, eventsOf } = engineWith(degrade(tripsAtOnce));
    call(fail);
    await clock.advance(4000);
    expect(call()).toMatchObject({ kind: 'degrade', retryAfterMs: 6000 });
    await clock.advance(6000);
    call();
    expect(eventsOf('breaker').map(({ resource, from, to }) => `${resource} ${from} ${to}`)).toEqual([
      'api closed open',
      'api open half-open',
      'api half-open closed',
    ]);
  });

  it.each([
    [{ grade: 'error-ratio', count: 1 }, 'error', 0],
    [{ grade: 'slow-ratio', count: 10 }, 'success', 11],
  ])(
    'at a ratio of 1 opens for five bad calls of five, and not for four (%j)',
    async (rule, outcome, slowMs) => {
      for (const good of [0, 1]) {
        const { burst, enter, clock } = engineWith(degrade({ ...rule, timeWindow: 10 }));
        burst(good);
        const bad = Array.from({ length: 5 - good }, () => enter());
        await clock.advance(slowMs);
        for (const entry of bad) entry.exit(outcome);
        expect(burst(1)).toBe(good);
      }
    },
  );

  it('does not count ignored or cancelled calls, for or against', () => {
    const { burst } = engineWith(degrade({ grade: 'error-ratio', count: 0.5, timeWindow: 10 }));
    expect([burst(50, { outcome: 'ignored' }), burst(50, { outcome: 'cancelled' }), burst(50, fail)]).toEqual(
      [50, 50, 5],
    );
  });

  it('counts a call that is cancelled after the slow threshold as slow', async () => {
    const { enter, burst, clock } = engineWith(degrade({ count: 100, minRequestAmount: 1, timeWindow: 10 }));
    const entry = enter();
    await clock.advance(101);
    entry.exit('cancelled');
    expect(burst(1)).toBe(0);
  });

  it('is not moved by calls from before it opened', async () => {
    const { enter, call, clock } = engineWith(degrade(tripsAtOnce));
    const late = enter();
    call(fail);
    await clock.advance(9000);
    late.exit('error');
    await clock.advance(1000);
    expect(call().admitted).toBe(true);
  });

  it('closes beside another that stays open longer', async () => {
    const { call, clock, sentinel } = engineWith(degrade(tripsAtOnce, { ...tripsAtOnce, timeWindow: 20 }));
    call(fail);
    await clock.advance(11_000);
    expect(call().admitted).toBe(false);
    await clock.advance(10_000);
    expect(call().admitted).toBe(true);
    expect(sentinel.breakers().map(({ state }) => state)).toEqual(['closed', 'closed']);
  });

  it('stays open through a reload, even as its sibling goes', () => {
    const tolerant = { ...tripsAtOnce, count: 50 };
    const { call, sentinel } = engineWith(degrade(tolerant, tripsAtOnce));
    sentinel.loadRules(degrade(tripsAtOnce, tolerant));
    call(fail);
    sentinel.loadRules(degrade(tripsAtOnce));
    expect(call().kind).toBe('degrade');
  });

  it('under "*" is one for each resource', () => {
    const { burst } = engineWith(degrade({ ...tripsAtOnce, resource: '*' }));
    expect([burst(3, fail), burst(3, { resource: 'other' })]).toEqual([1, 3]);
  });

  it('in a dry run reports and refuses nothing', () => {
    const { burst, eventsOf } = engineWith(degrade({ ...tripsAtOnce, dryRun: true }));
    expect(burst(3, fail)).toBe(3);
    expect(eventsOf('block')).toMatchObject([{ kind: 'degrade', dryRun: true }, { dryRun: true }]);
  });
});

describe('probes', () => {
  it('must all succeed, and no more than probeCount go out', async () => {
    const { enter, state } = await dueForProbe({ probeCount: 3 });
    const probes = Array.from({ length: 50 }, () => enter()).filter(({ admitted }) => admitted);
    expect(probes).toHaveLength(3);
    probes[0].exit();
    probes[1].exit();
    expect([state(), enter().admitted]).toEqual(['half-open', false]);
    probes[2].exit();
    expect(state()).toBe('closed');
  });

  it('reopen it at the first failure, and the rest then decide nothing', async () => {
    const { enter, state, clock } = await dueForProbe({ probeCount: 2 });
    const [first, second] = [enter(), enter()];
    first.exit('error');
    await clock.advance(10_000);
    enter().exit();
    second.exit();
    expect(state()).toBe('half-open');
  });

  it.each(['cancelled', 'ignored'])('free their place when %s', async (outcome) => {
    const { call, state } = await dueForProbe();
    call({ outcome });
    expect([state(), call().admitted, state()]).toEqual(['half-open', true, 'closed']);
  });

  it('free their place when dropped from a queue', async () => {
    const { enter } = await dueForProbe(
      {},
      flow({ count: 0.05, controlBehavior: 'queue', maxQueueingTimeMs: 60_000 }),
    );
    const waiting = enter();
    expect([waiting.running, enter().kind]).toEqual([false, 'degrade']);
    waiting.exit('cancelled');
    expect(enter().admitted).toBe(true);
  });

  it('still decide when they are slower than the open time', async () => {
    const { enter, state, clock } = await dueForProbe();
    const slow = enter();
    await clock.advance(15_000);
    expect(enter().admitted).toBe(true);
    slow.exit();
    expect(state()).toBe('closed');
  });

  it('are settled by the first value of a stream', async () => {
    const { enter, state } = await dueForProbe();
    enter().respond('success');
    expect(state()).toBe('closed');
  });
});

describe('forcing', () => {
  it('holds a breaker open or closed until it is handed back', async () => {
    const { burst, clock, sentinel } = engineWith(degrade(tripsAtOnce));
    sentinel.forceBreaker('api', 'open');
    await clock.advance(3_600_000);
    expect(burst(5)).toBe(0);
    sentinel.forceBreaker('api', 'closed');
    expect(burst(5, fail)).toBe(5);
    sentinel.forceBreaker('api', 'auto');
    expect(burst(5, fail)).toBe(1);
  });

  it('says so when there is no breaker', () => {
    expect(() => engineWith({}).sentinel.forceBreaker('api', 'open')).toThrow('"api" has no degrade rule');
  });
});
