import fc from 'fast-check';
import { Redis } from 'ioredis';
import { Sentinel } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';
import { connectionTo } from '../../lib/redis/connection.js';
import { Parts } from '../../lib/redis/parts.js';
import { RedisStore } from '../../lib/redis/redis-store.js';
import { RedisServer } from '../support/redis-server.js';
import { shared } from './fleet.js';

/** Runs before the scripts, and puts their time and their keys' expiry on the clock that is sent as the last argument. */
const MANUAL_TIME = `
local server, sentMicros = redis, tonumber(table.remove(ARGV))
for _, key in ipairs(KEYS) do
  if tonumber(server.call('HGET', 'expiry', key) or math.huge) < sentMicros then
    server.call('DEL', key)
    server.call('HDEL', 'expiry', key)
  end
end
local function expire(key, ms) return server.call('HSET', 'expiry', key, sentMicros + ms * 1000) end
local redis = { call = function(command, key, ...)
  if command == 'TIME' then return { math.floor(sentMicros / 1e6), sentMicros % 1e6 } end
  if command == 'PEXPIRE' then return expire(key, ...) end
  if command ~= 'SET' then return server.call(command, key, ...) end
  expire(key, (select(-1, ...)))
  return server.call('SET', key, (...))
end }
`;

const EPOCH = 1_800_000_000_000;
const SEED = Number(process.env.PARITY_SEED ?? 20270104);
let server: RedisServer;
let client: Redis;
let clock: ManualClock;
let unanswered: Promise<unknown>[] = [];

beforeAll(async () => {
  server = await RedisServer.start();
  client = new Redis(server.url);
  const define = client.defineCommand.bind(client);
  client.defineCommand = (name, { lua }) => {
    define(name, { lua: MANUAL_TIME + lua });
    for (const method of [name, `${name}Buffer`]) {
      const send = (client as any)[method].bind(client);
      (client as any)[method] = (...args: unknown[]) => {
        const reply = send(...args, Math.round(clock.now() * 1000));
        unanswered.push(reply);
        return reply;
      };
    }
  };
});

afterAll(async () => {
  client.disconnect();
  await server.stop();
});

async function quiet() {
  do {
    await Promise.all(unanswered.splice(0));
    await new Promise(setImmediate);
    await new Promise(setImmediate);
  } while (unanswered.length > 0);
}

interface Step {
  gapMs: number;
  calls: { cost: number; prioritized: boolean; key: string; times: number }[];
  /** Which of the open calls end after this step: cancelled if they still wait. */
  ends: { which: number; outcome: 'success' | 'error' }[];
}

/** Gives both engines the same arrivals and endings, and returns how many calls passed and were refused. */
async function compare(rules: any, steps: Step[], sampleCount = 1000) {
  await client.flushall();
  unanswered = [];
  const localClock = new ManualClock(EPOCH);
  // Time jumps between steps, so that no heartbeat is under way while it moves.
  let now = EPOCH;
  clock = Object.assign(new ManualClock(), { now: () => now });
  const settings = { prefix: 'p:', timeoutMs: 600_000, instances: 1 };
  const local = new Sentinel({ clock: localClock, sampleCount });
  const remote = new Sentinel({
    clock: localClock,
    sampleCount,
    cluster: {
      join: (engine) => new RedisStore(new Parts(engine, connectionTo(client, 'test'), settings, clock)),
    },
  });
  for (const sentinel of [local, remote]) sentinel.loadRules(shared(rules));
  await remote.cluster!.ready();

  const whole = steps.every(({ calls }) => calls.every(({ cost }) => Number.isInteger(cost)));
  const open: any[][] = [];
  const seen = { passed: 0, refused: 0 };
  for (const { gapMs, calls, ends } of steps) {
    await localClock.advance(gapMs);
    now = localClock.now();
    (remote.cluster as any).outbox.renewLeases();
    const pairs = calls.flatMap(({ cost, prioritized, key, times }) =>
      Array.from({ length: times }, () => {
        const options = { cost, prioritized, origin: key, args: [key] };
        return [local.enter('r', options), remote.enter('r', options)] as any[];
      }),
    );
    for (const [expected, asked] of pairs) {
      const actual = (await asked.confirmation) ?? asked;
      expect(actual.admitted).toBe(expected.admitted);
      seen[actual.admitted ? 'passed' : 'refused']++;
      const field = actual.admitted ? 'waitMs' : 'retryAfterMs';
      const [actualMs, expectedMs] = [actual[field] ?? -1, expected[field] ?? -1];
      // A refusal from memory knows of one rule only, and of no call since.
      if (asked.admitted) expect(actualMs).toBeCloseTo(expectedMs, 2);
      else if (expectedMs !== -1) expect(actualMs).toBeLessThan(expectedMs + 0.005);
      if (!actual.admitted) continue;
      open.push([expected, actual]);
      const start = () => [expected, actual].forEach((entry) => entry.start());
      if (expected.waitMs === 0) start();
      else localClock.schedule(expected.startsAt, start);
    }
    // With fractions of a call, Redis may tell of a reset that frees less than a whole one.
    if (whole && pairs.length === 1 && pairs[0]![0].admitted) {
      const [expected, actual] = [local, remote].map((each, i) => each.quotas(pairs[0]![i]));
      const near = ({ resetMs, ...rest }: any) => ({ ...rest, resetMs: expect.closeTo(resetMs, 2) });
      expect(actual).toEqual(expected!.map(near));
    }
    for (const { which, outcome } of ends) {
      const [pair] = open.splice(open.length - 1 - (which % open.length), 1);
      for (const entry of pair ?? []) entry.exit(outcome);
    }
    await quiet();
  }
  expect(remote.cluster!.health()).toEqual({ state: 'up', instances: 1, lastError: undefined });
  await remote.close();
  return seen;
}

const trafficOf = (costs: number[]) =>
  fc.array(
    fc.record({
      gapMs: fc.oneof(
        { weight: 12, arbitrary: fc.integer({ min: 1, max: 1200 }).map((quarters) => quarters / 4) },
        { weight: 2, arbitrary: fc.constantFrom(100, 500, 1000) },
        { weight: 1, arbitrary: fc.integer({ min: 1000, max: 12_000 }) },
      ),
      calls: fc.array(
        fc.record({
          cost: fc.constantFrom(1, 1, 1, 1, 1, ...costs),
          prioritized: fc.constantFrom(false, false, true),
          key: fc.constantFrom('a', 'b', 'vip'),
          times: fc.constantFrom(1, 1, 1, 2, 5, 12),
        }),
        { minLength: 1, maxLength: 3 },
      ),
      ends: fc.array(
        fc.record({ which: fc.nat(3), outcome: fc.constantFrom('success' as const, 'error' as const) }),
        {
          maxLength: 4,
        },
      ),
    }),
    { minLength: 50, maxLength: 70 },
  );

const traffic = fc.oneof(trafficOf([2, 3, 0, 30]), trafficOf([0.5, 2.25]));

const vip = [{ object: 'vip', count: 9 }];

describe('the Lua decides as the local engine does', () => {
  it.each<[string, any, number?]>([
    ['fail fast', { flow: [{ count: 20 }] }],
    ['fail fast with Java’s buckets', { flow: [{ count: 20 }] }, 2],
    ['a long window', { flow: [{ count: 150, durationInSec: 8 }] }],
    ['a count below 1', { flow: [{ count: 0.4 }] }],
    ['a second and a minute', { flow: [{ count: 15 }, { count: 200, durationInSec: 60 }] }],
    ['two counts for the same thing', { flow: [{ count: 25 }, { count: 10 }] }],
    [
      'origins',
      {
        flow: [
          { count: 8, limitApp: 'vip' },
          { count: 3, limitApp: 'other' },
        ],
      },
    ],
    ['a queue', { flow: [{ count: 14, controlBehavior: 'queue', maxQueueingTimeMs: 900 }] }],
    ['a token bucket', { flow: [{ count: 7, controlBehavior: 'token-bucket', burstCount: 12 }] }],
    ['a warm-up', { flow: [{ count: 24, controlBehavior: 'warm-up', warmUpPeriodSec: 3 }] }],
    [
      'a warm-up with a queue',
      { flow: [{ count: 24, controlBehavior: 'warm-up-queue', warmUpPeriodSec: 3 }] },
    ],
    [
      'a warm-up too slow for its batches',
      { flow: [{ count: 9, controlBehavior: 'warm-up', warmUpPeriodSec: 4, durationInSec: 0.5 }] },
    ],
    [
      'a warm-up with Java’s buckets',
      { flow: [{ count: 24, controlBehavior: 'warm-up', warmUpPeriodSec: 3 }] },
      2,
    ],
    [
      'a token bucket behind a queue',
      {
        flow: [
          { count: 9, burstCount: 3, durationInSec: 2 },
          { count: 8, controlBehavior: 'queue', maxQueueingTimeMs: 1500 },
        ],
      },
    ],
    [
      'failures only, in a token bucket',
      { paramFlow: [{ paramIdx: 0, count: 3, burstCount: 4, countOnly: 'failures' }] },
    ],
    [
      'a queue for each key',
      { paramFlow: [{ paramIdx: 0, count: 5, controlBehavior: 'queue', maxQueueingTimeMs: 800 }] },
    ],
    ['concurrency', { flow: [{ count: 12, grade: 'concurrency' }] }],
    ['keys with overrides', { paramFlow: [{ paramIdx: 0, count: 4, paramFlowItemList: vip }] }],
    ['keys with a burst', { paramFlow: [{ paramIdx: 0, count: 2, burstCount: 5 }] }],
    ['concurrency for each key', { paramFlow: [{ paramIdx: 0, count: 3, grade: 'concurrency' }] }],
    ['failures only', { paramFlow: [{ paramIdx: 0, count: 40, durationInSec: 20, countOnly: 'failures' }] }],
    [
      'a key rule, a queue and concurrency together',
      {
        paramFlow: [{ paramIdx: 0, count: 6 }],
        flow: [
          { count: 12, controlBehavior: 'queue', maxQueueingTimeMs: 700 },
          { count: 60, grade: 'concurrency' },
        ],
      },
    ],
  ])(
    '%s',
    async (_name, rules, sampleCount = 1000) => {
      const total = { passed: 0, refused: 0 };
      await fc.assert(
        fc.asyncProperty(traffic, async (steps) => {
          const { passed, refused } = await compare(rules, steps, sampleCount);
          total.passed += passed;
          total.refused += refused;
        }),
        { seed: SEED, numRuns: Number(process.env.PARITY_RUNS ?? 5), endOnFailure: true },
      );
      expect(Math.min(total.passed, total.refused)).toBeGreaterThan(20);
    },
    120_000,
  );

  it('a window with more calls than buckets, and refunds from deep inside it', async () => {
    const draws = fc.sample(fc.noBias(fc.tuple(fc.integer({ min: 1, max: 6 }), fc.nat(3000))), {
      seed: SEED,
      numRuns: 3500,
    });
    const steps = draws.map(([quarters, which], i): Step => ({
      gapMs: i === 2800 ? 700 : quarters / 4,
      calls: [{ cost: 1, prioritized: i % 50 === 0, key: 'a', times: 1 }],
      ends: i % 10 === 0 ? [{ which, outcome: 'success' }] : [],
    }));
    const rules = { paramFlow: [{ paramIdx: 0, count: 1400, durationInSec: 1.5, countOnly: 'failures' }] };
    const { passed, refused } = await compare(rules, steps);
    expect(passed).toBeGreaterThan(2800);
    expect(refused).toBeGreaterThan(20);
  }, 120_000);
});
