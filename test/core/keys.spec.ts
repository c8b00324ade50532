import { authority, engineWith, flow, paramFlow } from './engine';

const withKey = (value) => ({ args: [value] });
const withUser = (user) => ({ args: [{ user }] });

describe('a limit for each key', () => {
  it.each([
    [{}, 6],
    [{ burstCount: 2 }, 8],
    [{ controlBehavior: 'warm-up' }, 2],
    [{ controlBehavior: 'queue', maxQueueingTimeMs: 500 }, 4],
    [{ controlBehavior: 'warm-up-queue', maxQueueingTimeMs: 500 }, 2],
  ])('shapes each key like a flow rule with %j', (shape, admitted) => {
    const { burst } = engineWith(paramFlow({ paramIdx: 0, count: 6, ...shape }));
    expect([burst(20, withKey('a')), burst(20, withKey('b'))]).toEqual([admitted, admitted]);
    expect(engineWith(flow({ count: 6, ...shape })).burst(20)).toBe(admitted);
  });

  it('compares values as text, overrides too', () => {
    const paramFlowItemList = [
      { object: '2', classType: 'int', count: 5 },
      { object: '3.0', classType: 'java.lang.Double', count: 0 },
    ];
    const { burst } = engineWith(paramFlow({ paramIdx: 0, count: 1, paramFlowItemList }));
    expect([2, '2', '2', 3, 4, '4'].map((value) => burst(3, withKey(value)))).toEqual([3, 2, 0, 0, 1, 0]);
  });

  it('passes a call that lacks the argument', () => {
    const { burst } = engineWith(paramFlow({ paramIdx: 1, count: 0 }));
    expect([burst(1), burst(1, withKey('a')), burst(1, { args: ['a', null] })]).toEqual([1, 1, 1]);
  });

  it('reads a key from the first argument, by path or by function', () => {
    for (const key of ['user.id', (order) => order.user.id]) {
      const { burst } = engineWith(paramFlow({ key, count: 1 }));
      expect([1, 1, 2].map((id) => burst(1, withUser({ id })))).toEqual([1, 0, 1]);
    }
  });

  it('tells apart two key functions that have the same source', () => {
    const field = (name) => (order) => order[name];
    const { burst } = engineWith(paramFlow({ key: field('a'), count: 1 }, { key: field('b'), count: 1 }));
    expect([burst(1, withKey({ a: 1, b: 1 })), burst(1, withKey({ a: 2, b: 1 }))]).toEqual([1, 0]);
  });

  it('makes a batch wait for its cost, whatever other keys do', async () => {
    const { burst, clock } = engineWith(paramFlow({ paramIdx: 0, count: 10, controlBehavior: 'queue' }));
    let batches = 0;
    for (let i = 0; i < 30; i++, await clock.advance(2000)) {
      burst(1, withKey(`other ${i}`));
      batches += burst(1, { args: ['bulk'], cost: 100 });
    }
    expect(batches).toBe(6);
  });

  it('uses the text of an id object', () => {
    const { burst } = engineWith(paramFlow({ paramIdx: 0, count: 1 }));
    expect(['http://a/', 'http://a/', 'http://b/'].map((url) => burst(1, withKey(new URL(url))))).toEqual([
      1, 0, 1,
    ]);
  });

  it('charges every member of a list, or none', () => {
    const { burst } = engineWith(paramFlow({ paramIdx: 0, count: 1 }));
    expect([['a', 'a', 'b'], ['c', 'b'], 'c'].map((value) => burst(1, withKey(value)))).toEqual([1, 0, 1]);
  });
});

describe('a client cannot escape its limit', () => {
  const limited = () => engineWith(paramFlow({ key: 'user', count: 1 }));

  it.each([
    ['leaving the key out', () => undefined],
    ['objects', (i) => ({ i, toString: i })],
    ['objects with no prototype', () => Object.create(null)],
    ['lists', (i) => [`x${i}`]],
    ['lists in lists', (i) => [[i]]],
    ['empty lists', () => []],
    ['a megabyte of text', () => 'x'.repeat(1 << 20)],
  ])('by %s', (_, value) => {
    const { burst } = limited();
    expect([1, 2, 3].map((i) => burst(1, withUser(value(i))))).toEqual([1, 0, 0]);
  });

  it('by wrapping its spent key in a list', () => {
    const { burst } = limited();
    expect([burst(1, withUser('bob')), burst(1, withUser(['bob']))]).toEqual([1, 0]);
  });

  it('by a list too long to check', () => {
    expect(limited().call(withUser(Array.from({ length: 5000 }, (_, i) => i))).kind).toBe('param');
  });

  it('and long keys that differ only at the end stay apart', () => {
    const { burst } = limited();
    expect(['a', 'b'].map((end) => burst(1, withUser('x'.repeat(5000) + end)))).toEqual([1, 1]);
  });

  it('and sharing a bucket draws one warning', () => {
    const { burst, eventsOf } = engineWith(paramFlow({ paramIdx: 0, count: 1 }));
    expect([burst(1, withKey({ id: 1 })), burst(1, withKey({ id: 2 }))]).toEqual([1, 0]);
    expect(eventsOf('warning').map(({ message }) => message)).toEqual([
      expect.stringMatching(/argument 0.*"api".*an object/),
    ]);
  });
});

describe("countOnly: 'failures'", () => {
  const lockout = () =>
    engineWith(paramFlow({ key: 'user', count: 5, durationInSec: 900, countOnly: 'failures' }));

  it('locks after five failures in any spelling, and charges nothing for successes', async () => {
    const { burst, call, clock } = lockout();
    for (const [i, outcome] of ['ignored', 'error', 'cancelled', 'ignored', 'ignored'].entries()) {
      expect(burst(20, withUser('bob@x'))).toBe(20);
      call({ ...withUser(i % 2 ? ' Bob@X ' : 'bob@x'), outcome });
      await clock.advance(1000);
    }
    expect(call(withUser('bob@x')).retryAfterMs).toBe(895_000);
    await clock.advance(895_000);
    expect(burst(20, { ...withUser('bob@x'), outcome: 'ignored' })).toBe(1);
  });

  it('gives parallel guesses no extra tries', () => {
    const { enter } = lockout();
    expect(
      Array.from({ length: 50 }, () => enter(withUser('bob'))).filter(({ admitted }) => admitted),
    ).toHaveLength(5);
  });

  it('refunds no token that has refilled meanwhile', async () => {
    const { enter, burst, clock } = engineWith(
      paramFlow({ key: 'user', count: 5, controlBehavior: 'token-bucket', countOnly: 'failures' }),
    );
    const slow = Array.from({ length: 5 }, () => enter(withUser('bob')));
    await clock.advance(1000);
    const fail = () => burst(9, { ...withUser('bob'), outcome: 'error' });
    expect(fail()).toBe(5);
    for (const entry of slow) entry.exit();
    expect(fail()).toBe(0);
  });

  it('refunds only its own charge when a slow success ends', async () => {
    const { enter, burst, clock } = lockout();
    const slow = enter(withUser('bob'));
    await clock.advance(900_000);
    burst(5, { ...withUser('bob'), outcome: 'ignored' });
    slow.exit();
    expect(burst(1, withUser('bob'))).toBe(0);
  });
});

describe.each([
  ['keys', (rule) => paramFlow({ paramIdx: 0, ...rule }), withKey],
  ['origins', (rule) => flow({ limitApp: 'other', ...rule }), (origin) => ({ origin })],
])('at the cap on %s', (_, rules, from) => {
  const capped = (count) => engineWith(rules({ count, durationInSec: 60 }), { maxKeys: 100 });
  const flood = (burst, keys, prefix = 'k') =>
    Array.from({ length: keys }, (_, i) => burst(1, from(prefix + i))).filter(Boolean).length;

  it('a flood frees no one who is being refused, and the oldest with allowance makes room', () => {
    const { burst } = capped(3);
    burst(3, from('locked'));
    burst(2, from('forgotten'));
    expect(flood(burst, 5000)).toBe(5000);
    expect([burst(5, from('locked')), burst(5, from('forgotten'))]).toEqual([0, 3]);
  });

  it('a flood frees no one whose batches are being refused', () => {
    const { burst } = capped(10);
    expect(burst(2, { ...from('bulk'), cost: 6 })).toBe(1);
    flood(burst, 500);
    expect(burst(1, { ...from('bulk'), cost: 6 })).toBe(0);
  });

  it('one that keeps calling keeps its count', () => {
    const { burst } = capped(10);
    const admitted = Array.from(
      { length: 50 },
      (_, round) => flood(burst, 90, `${round}-`) && burst(1, from('hot')),
    );
    expect(admitted.filter(Boolean)).toHaveLength(10);
  });

  it('newcomers share one bucket while all are spent, and get their own again later', async () => {
    const { burst, clock } = capped(1);
    expect(flood(burst, 500)).toBe(101);
    await clock.advance(60_000);
    expect(flood(burst, 100, 'new')).toBe(100);
  });
});

it('charges the members of a list that find no room to the shared bucket', () => {
  const { burst } = engineWith(paramFlow({ paramIdx: 0, count: 1 }), { maxKeys: 2 });
  expect([burst(1, withKey(['a', 'b', 'c'])), burst(1, withKey('c'))]).toEqual([1, 0]);
});

it('lets refused calls push no key out', () => {
  const rules = { ...paramFlow({ paramIdx: 0, count: 3 }), ...flow({ count: 0, limitApp: 'bot' }) };
  const { burst } = engineWith(rules, { maxKeys: 2 });
  burst(2, withKey('bob'));
  for (let i = 0; i < 50; i++) burst(1, { args: [i], origin: 'bot' });
  expect(burst(5, withKey('bob'))).toBe(1);
});

describe('authority', () => {
  const verdicts = (strategy) => {
    const { call } = engineWith(authority({ strategy, limitApp: 'a,b' }));
    return ['a', 'c', 'ab', 'A', '', undefined].map((origin) => call({ origin }).admitted);
  };

  it('allows only whole names on the list', () =>
    expect(verdicts('allow')).toEqual([true, false, false, false, false, false]));
  it('denies only whole names on the list', () =>
    expect(verdicts('deny')).toEqual([false, true, true, true, true, true]));
});
