import { setImmediate as nextTurn } from 'node:timers/promises';
import { LAYERS, parseRulesOrThrow } from 'nestjs-sentinel/core';
import { BehaviorSubject, defer, EMPTY, NEVER, of, throwError, timer, map } from 'rxjs';
import { eventually, flow, following } from './support.js';

async function live(first: any) {
  const source = new BehaviorSubject<any>(first);
  return { ...(await following(source)), push: (update: any) => source.next(update) };
}

const manyRules = (count: number) =>
  flow(Object.fromEntries(Array.from({ length: 2000 }, (_, i) => [`r${i}`, count])));

describe('a source', () => {
  it('can be any Observable, and each emission is its whole rule set', async () => {
    const { push, limits, sentinel } = await live({ ...flow({ a: 1 }), system: [{ qps: 5 }] });
    push(flow({ b: 2 }));
    expect(limits()).toEqual({ b: 2 });
    expect(sentinel.getRules().system).toEqual([]);
  });

  it('overrides earlier sources, and [] clears it alone', async () => {
    const later = new BehaviorSubject<any>(flow({ a: 9 }));
    const { limits } = await following(of(flow({ a: 1, b: 2 })), later);
    expect(limits()).toEqual({ a: 9, b: 2 });
    later.next([]);
    expect(limits()).toEqual({ a: 1, b: 2 });
  });

  it('erases neither code rules nor console rules', async () => {
    const { push, limits, sentinel } = await live({});
    sentinel.rules.set(LAYERS.decorator, parseRulesOrThrow(flow({ a: 1 }), 'test'));
    sentinel.rules.set(LAYERS.console, parseRulesOrThrow(flow({ b: 2 }), 'test'));
    push(flow({ c: 3 }));
    expect(limits()).toEqual({ a: 1, b: 2, c: 3 });
  });

  it('leaves the counters, warmth and open breaker of an unchanged rule', async () => {
    const rules = (other: number) => ({
      flow: [
        ...flow({ a: 2, other }).flow,
        { resource: 'warm', count: 30, controlBehavior: 'warm-up', warmUpPeriodSec: 2 },
      ],
      degrade: [{ resource: 'b', grade: 'error-count', count: 0, minRequestAmount: 1, timeWindow: 60 }],
    });
    const { push, admitted, sentinel, clock } = await live(rules(1));
    for (let second = 0; second < 8; second++) {
      admitted('warm', 100);
      await clock.advance(1000);
    }
    admitted('a', 2);
    (sentinel.enter('b') as any).exit('error');
    push(rules(2));
    expect([admitted('a', 1), admitted('b', 1), admitted('warm', 100)]).toEqual([0, 0, 30]);
  });

  it('is waited for at the start', async () => {
    const { limits } = await following(timer(30).pipe(map(() => flow({ a: 1 }))), EMPTY);
    expect(limits()).toEqual({ a: 1 });
  });

  it('that stays silent is reported, and holds up the start only briefly although the clock stands still', async () => {
    const { notices } = await following(NEVER);
    expect(notices).toMatchObject([
      { type: 'fault', source: 'sources[0]', message: expect.stringMatching(/no rules came/) },
    ]);
  });

  it('that ends in an error is subscribed to again', async () => {
    let attempts = 0;
    const flaky = defer(() => (++attempts < 3 ? throwError(() => new Error('down')) : of(flow({ a: 1 }))));
    const { limits, faults, count } = await following(flaky);
    await eventually(() => expect(limits()).toEqual({ a: 1 }));
    expect(faults).toEqual(['down']);
    expect(count('recovery')).toBe(1);
  });

  it('lets other work run during a large set, and ends on the newest', async () => {
    const { push, limits } = await live(flow({ a: 1 }));
    push(manyRules(1));
    await nextTurn();
    expect(limits()).toEqual({ a: 1 });
    push(manyRules(2));
    push(flow({ a: 3 }));
    await eventually(() => expect(limits()).toEqual({ a: 3 }));
  });

  it('changes nothing once it is stopped', async () => {
    const { push, stop, limits } = await live(flow({ a: 1 }));
    push(manyRules(1));
    stop();
    push(flow({ a: 2 }));
    for (let turn = 0; turn < 20; turn++) await nextTurn();
    expect(limits()).toEqual({ a: 1 });
  });

  it('has a name of its own, and a reason for a fault that has no message', async () => {
    const refused = Object.assign(new AggregateError([]), { code: 'ECONNREFUSED' });
    const { notices } = await following(
      ...['db', 'db', 'cache'].map((name) => Object.assign(of(refused), { name })),
    );
    expect(notices.map(({ source, message }) => `${source}: ${message}`)).toEqual([
      'db (sources[0]): ECONNREFUSED',
      'db (sources[1]): ECONNREFUSED',
      'cache: ECONNREFUSED',
    ]);
  });

  it('must be an Observable', async () => {
    await expect(following('rules.yaml' as any)).rejects.toThrow(/sources\[0\] must be an Observable/);
  });
});

describe('a bad rule from a source', () => {
  it('leaves its resource its last good rules, while the others apply', async () => {
    const { push, limits } = await live(flow({ 'GET /a/:id': 1, b: 1, gone: 1 }));
    push(flow({ 'GET:/a/{id}': -1, b: 2, c: 3 }));
    expect(limits()).toEqual({ 'GET /a/:id': 1, b: 2, c: 3 });
  });

  it('is reported once, even as it moves, and so is its repair', async () => {
    const { push, faults, count, limits } = await live(flow({ a: 1 }));
    push(flow({ a: -1 }));
    push(flow({ b: 1, a: -1 }));
    expect(faults).toEqual(['flow[0] for "a": count must be 0 or more, got -1']);
    expect(limits()).toEqual({ a: 1, b: 1 });
    push(flow({ a: 2 }));
    push(flow({ a: 3 }));
    expect(count('recovery')).toBe(1);
    push(flow({ a: -1 }));
    expect(faults).toHaveLength(2);
  });

  it.each([
    ['a misspelt resource field', { flow: [{ resorce: 'a', count: 5 }] }],
    ['a misspelt kind', { flwo: [{ resource: 'a', count: 5 }] }],
    ['a kind that is no list', { flow: { resource: 'a', count: 5 } }],
    ['a bare list', [{ resource: 'a', count: 5 }]],
    ['nothing', undefined],
    ['a promise', Promise.resolve({})],
    ['an error', new Error('down')],
  ])('loses no limit when it is %s', async (_what, update) => {
    const { push, limits, faults } = await live(flow({ a: 1 }));
    push(update);
    expect(limits()).toEqual({ a: 1 });
    expect(faults).not.toEqual([]);
  });

  it('is reported by its place when it has no name', async () => {
    const { faults } = await live({ flow: [{ count: 1 }, { count: 2 }] });
    expect(faults).toEqual(['flow[0]: resource is required', 'flow[1]: resource is required']);
  });

  it('keeps a system limit', async () => {
    const { push, sentinel } = await live({ system: [{ qps: 5 }, { highestCpuUsage: 0.8 }] });
    push({ system: [{ qps: 6 }, { highestCpuUsage: 90 }] });
    expect(sentinel.getRules().system).toMatchObject([{ qps: 6 }, { highestCpuUsage: 0.8 }]);
  });

  it('does not flood the log when there are thousands', async () => {
    const { faults } = await live(manyRules(-1));
    await eventually(() => expect(faults.at(-1)).toBe('1980 more problems'));
    expect(faults).toHaveLength(21);
  });
});
