import fc from 'fast-check';
import { engineWith, flow, paramFlow, sum } from './engine';

const check = (property, numRuns = 60) => fc.assert(property, { seed: 20270104, numRuns });

/** Gaps in sixteenths of a millisecond: mostly bursts, with some pauses. */
const gap = fc.oneof(fc.constant(0), fc.nat(40), fc.nat(3000), fc.nat(16_000)).map((ticks) => ticks / 16);
const arrivals = (fields = {}) => fc.array(fc.record({ gap, ...fields }), { minLength: 50, maxLength: 250 });
const mixed = { cost: fc.integer({ min: 1, max: 12 }), prioritized: fc.boolean() };

const loadAt = (starts, end, spanMs = 1000) =>
  sum(starts.filter(({ at }) => at > end - spanMs && at <= end).map(({ cost }) => cost));
const busiestSpan = (starts, spanMs?) => Math.max(0, ...starts.map(({ at }) => loadAt(starts, at, spanMs)));

/** Sends the calls, and hands each decision to `inspect` with the starts that were granted before it. */
async function play({ call, clock }, calls, inspect = (..._seen) => {}) {
  const starts = [];
  for (const { gap, cost = 1, ...rest } of calls) {
    await clock.advance(gap);
    const decision = call({ cost, args: ['key'], ...rest });
    inspect(decision, { now: clock.now(), cost, ...rest }, starts);
    if (decision.admitted) starts.push({ at: decision.startsAt, cost, ...rest });
  }
  return starts;
}

describe.each([
  ['a resource', (rule) => flow(rule)],
  ['a key', (rule) => paramFlow({ paramIdx: 0, ...rule })],
])('a fail-fast limit on %s', (_, rules) => {
  it('admits no more than its count in any 1000 ms, with batches and priority', () =>
    check(
      fc.asyncProperty(fc.integer({ min: 1, max: 60 }), arrivals(mixed), async (count, calls) => {
        expect(busiestSpan(await play(engineWith(rules({ count })), calls))).toBeLessThanOrEqual(count);
      }),
    ));

  it('admits each call at the first time that has room for it, or names that time', () =>
    check(
      fc.asyncProperty(fc.integer({ min: 12, max: 60 }), arrivals(mixed), async (count, calls) => {
        await play(engineWith(rules({ count })), calls, (decision, { now, cost, prioritized }, starts) => {
          const recent = starts.filter(({ at }) => at > now - 1000);
          const fits = (time) =>
            [time, ...recent.map(({ at }) => at).filter((at) => at > time)].every(
              (end) => loadAt(recent, end) + cost <= count,
            );
          const delay = Math.min(...[now, ...recent.map(({ at }) => at + 1000)].filter(fits)) - now;
          const admitted = delay === 0 || (prioritized && delay < 500);
          expect([decision.admitted, decision.waitMs ?? decision.retryAfterMs]).toEqual([admitted, delay]);
        });
      }),
      30,
    ));

  it('gives steady overload the whole count in every second', () =>
    check(
      fc.asyncProperty(fc.integer({ min: 1, max: 150 }), fc.constantFrom(2, 4, 8), async (count, times) => {
        const perSecond = 2 ** Math.ceil(Math.log2(count)) * times;
        const started = await engineWith(rules({ count })).offer(perSecond, 3, { args: ['key'] });
        expect(started).toEqual([count, count, count]);
      }),
      15,
    ));

  it('holds over a long window', () =>
    check(
      fc.asyncProperty(fc.integer({ min: 1, max: 30 }), arrivals(), async (count, calls) => {
        await play(engineWith(rules({ count, durationInSec: 7 })), calls, (decision, { now }, starts) => {
          expect(decision.admitted).toBe(loadAt(starts, now, 7000) < count);
        });
      }),
      30,
    ));
});

it('keeps an origin’s limit and the overall limit at once, whoever borrows', () =>
  check(
    fc.asyncProperty(arrivals({ ...mixed, origin: fc.constantFrom('a', 'b', 'c') }), async (calls) => {
      const starts = await play(engineWith(flow({ count: 15, limitApp: 'other' }, { count: 37 })), calls);
      expect(busiestSpan(starts)).toBeLessThanOrEqual(37);
      expect(busiestSpan(starts.filter(({ origin }) => origin === 'a'))).toBeLessThanOrEqual(15);
    }),
  ));

it('stays within a limit of more calls than the window has buckets, and loses under 0.2% of it', async () => {
  const { call, clock } = engineWith(flow({ count: 5000 }));
  const starts = [];
  for (let i = 0; i < 24_000; i++) {
    await clock.advance(0.125);
    if (call().admitted) starts.push(clock.now());
  }
  expect(starts.filter((at, i) => starts[i + 5000] < at + 1000)).toEqual([]);
  expect(starts.length).toBeGreaterThan(15_000 * 0.998);
});

it('starts queued calls in order, a whole gap apart, within the longest wait', () =>
  check(
    fc.asyncProperty(
      fc.double({ min: 0.2, max: 5000, noNaN: true }),
      arrivals({ cost: mixed.cost }),
      async (count, calls) => {
        const engine = engineWith(flow({ count, controlBehavior: 'queue', maxQueueingTimeMs: 800 }));
        await play(engine, calls, (decision, { cost }, starts) => {
          if (!decision.admitted || starts.length === 0) return;
          expect(decision.waitMs).toBeLessThanOrEqual(800);
          expect(decision.startsAt - starts.at(-1).at).toBeGreaterThan((1000 * cost) / count - 0.001);
        });
      },
    ),
  ));

it.each([
  { controlBehavior: 'reject' },
  { controlBehavior: 'token-bucket', burstCount: 4 },
  { controlBehavior: 'queue', maxQueueingTimeMs: 100 },
])('admits a retry after exactly retryAfterMs under $controlBehavior', (behaviour) =>
  check(
    fc.asyncProperty(fc.double({ min: 0.1, max: 40, noNaN: true }), arrivals(), async (count, calls) => {
      const { call, clock } = engineWith(flow({ count, ...behaviour }));
      for (const { gap } of calls.slice(0, 60)) {
        await clock.advance(gap);
        const { admitted, retryAfterMs } = call();
        if (admitted) continue;
        await clock.advance(retryAfterMs);
        expect(call().admitted).toBe(true);
      }
    }),
    30,
  ),
);

it('lets a token bucket admit no more than its capacity plus its refill in any span', () =>
  check(
    fc.asyncProperty(
      fc.integer({ min: 1, max: 40 }),
      fc.nat(20),
      arrivals({ cost: mixed.cost }),
      async (count, burstCount, calls) => {
        const starts = await play(
          engineWith(flow({ count, burstCount, controlBehavior: 'token-bucket' })),
          calls,
        );
        for (const spanMs of [1, 250, 3000]) {
          expect(busiestSpan(starts, spanMs)).toBeLessThanOrEqual(
            count + burstCount + (count * spanMs) / 1000,
          );
        }
      },
    ),
  ));

it.each(['warm-up', 'warm-up-queue'])(
  'a key under %s is decided as the same flow rule decides',
  async (controlBehavior) => {
    const step = fc.record({
      gapMs: fc.oneof(gap, fc.nat(5000)),
      cost: fc.constantFrom(1, 1, 0, 0.5, 3),
      count: fc.option(fc.constantFrom(0, 0, 1, 2, 6, 12), { freq: 2, nil: undefined }),
      ends: fc.constantFrom('at once', 'at once', 'later', 'never'),
    });
    const steps = fc.array(step, { minLength: 2, maxLength: 12 });

    async function decisions(rulesWith, arrivals) {
      const shape = { controlBehavior, warmUpPeriodSec: 20, maxQueueingTimeMs: 500 };
      const { sentinel, clock, call, enter } = engineWith(rulesWith({ ...shape, count: 6 }));
      const seen = [];
      for (const { gapMs, cost, count, ends } of arrivals) {
        await clock.advance(gapMs);
        if (count !== undefined) sentinel.loadRules(rulesWith({ ...shape, count }));
        const decision = (ends === 'at once' ? call : enter)({ cost, args: ['key'] });
        if (ends === 'later' && decision.admitted) clock.schedule(clock.now() + 700, () => decision.exit());
        const { remaining, resetMs } = sentinel.quotas(decision)[0];
        seen.push([decision.waitMs, decision.retryAfterMs, remaining, resetMs]);
      }
      return seen;
    }

    const perKey = (rule) => paramFlow({ ...rule, paramIdx: 0 });
    await check(
      fc.asyncProperty(steps, async (arrivals) => {
        expect(await decisions(perKey, arrivals)).toEqual(await decisions(flow, arrivals));
      }),
      300,
    );
  },
);
