import { AsyncLocalStorage, createHook } from 'node:async_hooks';
import fc from 'fast-check';
import { Sentinel } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';
import { flow } from './engine';

function timersMadeBy(action) {
  let timers = 0;
  const hook = createHook({ init: (_id, type) => void (type === 'Timeout' && timers++) }).enable();
  action();
  hook.disable();
  return timers;
}

describe('ManualClock', () => {
  it('releases waits by time and then by order, each at its own time, and not the cancelled ones', () =>
    fc.assert(
      fc.asyncProperty(
        fc.array(fc.record({ at: fc.nat(20), cancelled: fc.boolean() }), { size: 'medium' }),
        async (plans) => {
          const clock = new ManualClock();
          const released = [];
          const waits = plans.map(({ at }, i) => clock.schedule(at, () => released.push([clock.now(), i])));
          waits.forEach((wait, i) => plans[i].cancelled && wait.cancel());
          await clock.advance(20);
          const due = plans.flatMap(({ at, cancelled }, i) => (cancelled ? [] : [[at, i]]));
          expect(released).toEqual(due.sort(([a], [b]) => a - b));
        },
      ),
      { seed: 20270104 },
    ));

  it('does not go back', () => expect(new ManualClock(5).advance(-1)).rejects.toThrow(RangeError));
});

describe('the system clock', () => {
  it('releases waits in order and none early, on one timer', async () => {
    const { clock } = new Sentinel();
    const from = clock.now();
    const order = [];
    let lateness;
    const timers = timersMadeBy(() => {
      lateness = Array.from({ length: 500 }, (_, i) => {
        const at = from + i / 17;
        return new Promise((resolve) => clock.schedule(at, () => order.push(i) && resolve(clock.now() - at)));
      });
    });
    expect(Math.min(...(await Promise.all<number>(lateness)))).toBeGreaterThanOrEqual(0);
    expect(order).toEqual([...order.keys()]);
    expect(timers).toBe(1);
  });

  it('keeps no caller’s async context', async () => {
    const { clock } = new Sentinel();
    const storage = new AsyncLocalStorage();
    const seen = storage.run(
      'request',
      () => new Promise((resolve) => clock.schedule(0, () => resolve(storage.getStore()))),
    );
    expect(await seen).toBeUndefined();
  });

  it('holds the process open only for a wait that is neither background nor cancelled', () => {
    const { clock } = new Sentinel();
    const liveTimers = () => process.getActiveResourcesInfo().filter((type) => type === 'Timeout').length;
    const before = liveTimers();
    const inAYear = clock.now() + 365 * 86_400_000;
    const background = clock.schedule(inAYear, () => {}, { background: true });
    const counts = [liveTimers()];
    const wait = clock.schedule(inAYear, () => {});
    counts.push(liveTimers());
    wait.cancel();
    counts.push(liveTimers());
    background.cancel();
    expect(counts).toEqual([before, before + 1, before]);
  });

  it('needs no timer for fail-fast calls', () => {
    const sentinel = new Sentinel();
    sentinel.loadRules(flow({ count: 500 }));
    expect(timersMadeBy(() => Array.from({ length: 1000 }, () => sentinel.enter('api')))).toBe(0);
  });
});
