import { Sentinel } from 'nestjs-sentinel/core';
import { admittedOf, setUp } from './machine.js';

const inbound = { inbound: true };

describe('qps and maxThread', () => {
  it('counts calls as they start, so slow handlers let no more in', async () => {
    const { sentinel, machine } = setUp([{ qps: 30 }]);
    const slow = () => new Promise<void>((resolve) => machine.schedule(machine.now() + 500, resolve));
    const calls = Promise.allSettled(Array.from({ length: 100 }, () => sentinel.run('route', slow, inbound)));
    await machine.advance(500);
    const refusals = (await calls).flatMap((call) => (call.status === 'rejected' ? [call.reason.kind] : []));
    expect(refusals).toEqual(Array(70).fill('system'));
  });

  it('lets exactly maxThread calls be in flight', () => {
    const { sentinel } = setUp([{ maxThread: 5 }]);
    expect(admittedOf(20, () => sentinel.enter('route', inbound).admitted)).toBe(5);
  });

  it('keeps the other rules when the last one is empty', () => {
    const { call } = setUp([{ qps: 5 }, {}]);
    expect(admittedOf(20, () => call())).toBe(5);
  });

  it('counts a call once that is asked about in shed and then entered', () => {
    const { sentinel, call } = setUp([{ qps: 5 }]);
    expect(admittedOf(20, () => !sentinel.shed(undefined) && call(0, { screened: true }))).toBe(5);
  });
});

describe('avgRt', () => {
  it('refuses while the mean of the last second is above it, and no longer', () => {
    const { machine, call } = setUp([{ avgRt: 100 }]);
    expect([call(50), call(150), call(200), call()]).toEqual([true, true, true, false]);
    machine.pass(1000);
    expect(call()).toBe(true);
  });
});

describe('highestSystemLoad', () => {
  /** Ten seconds of 16 calls at once, of 100 ms each. */
  function afterSteadyWork(load: number) {
    const made = setUp([{ highestSystemLoad: 4 }]);
    const enter = (prioritized = false) => made.sentinel.enter('route', { inbound: true, prioritized });
    for (let round = 0; round < 100; round++) {
      const entries = Array.from({ length: 16 }, () => enter());
      made.machine.pass(100);
      for (const entry of entries) if (entry.admitted) entry.exit();
    }
    made.machine.load = load;
    return { ...made, enter };
  }

  it('refuses nothing while the load is within it', () => {
    const { enter } = afterSteadyWork(4);
    expect(admittedOf(500, () => enter().admitted)).toBe(500);
  });

  it('on a loaded host admits what the process has carried, with room to spare, and prioritized calls last', () => {
    const { enter } = afterSteadyWork(9);
    expect(admittedOf(500, () => enter().admitted)).toBe(29);
    expect(admittedOf(500, () => enter(true).admitted)).toBe(28);
  });

  it('remembers what it has carried through a quiet night', () => {
    const { enter, machine } = afterSteadyWork(9);
    machine.pass(3_600_000);
    expect(admittedOf(16, () => enter().admitted)).toBe(16);
  });

  it('takes streams that have answered for no backlog', () => {
    const { enter, machine } = afterSteadyWork(0);
    machine.pass(1000);
    machine.load = 9;
    const stream = () => {
      const entry = enter();
      return entry.admitted && (entry.respond('success'), true);
    };
    expect(admittedOf(500, stream)).toBe(500);
  });

  it('does not refuse for ever because of calls that never end', () => {
    const { enter, machine } = afterSteadyWork(9);
    admittedOf(500, () => enter().admitted);
    machine.pass(10_000);
    expect(admittedOf(16, () => enter().admitted)).toBe(16);
  });

  it('does not take a second of quick calls for the speed of slow ones', () => {
    const { machine, sentinel, call } = setUp([{ highestSystemLoad: 4 }]);
    const slowCalls = () => {
      const entries = Array.from({ length: 5 }, () => sentinel.enter('route', inbound));
      machine.pass(1000);
      return admittedOf(5, (i) => entries[i].admitted && (entries[i].exit(), true));
    };
    for (let i = 0; i < 10; i++) slowCalls();
    for (let i = 0; i < 3; i++) machine.pass(call(1) ? 1000 : 0);
    machine.load = 9;
    expect(Array.from({ length: 10 }, slowCalls)).toEqual(Array(10).fill(5));
  });

  it('finds its way up from a start on a loaded host', () => {
    const { machine, sentinel } = setUp([{ highestSystemLoad: 4 }]);
    machine.load = 9;
    const admitted = Array.from({ length: 50 }, () => {
      const entries = Array.from({ length: 16 }, () => sentinel.enter('route', inbound));
      machine.pass(100);
      return admittedOf(16, (i) => entries[i].admitted && (entries[i].exit(), true));
    });
    expect([admitted[0], admitted.at(-1)]).toEqual([2, 16]);
  });
});

describe('every system rule', () => {
  const fields = ['qps', 'maxThread', 'avgRt', 'highestSystemLoad', 'highestCpuUsage', 'maxQueueDelayMs'];

  /** Three seconds of work on a loaded host in one turn, with every other call left in flight. */
  async function strain(field: string, options: object, engineOptions?: object) {
    const { machine, sentinel } = setUp([{ [field]: 0 }], engineOptions);
    machine.load = 9;
    const events = [];
    sentinel.events.subscribe((event) => events.push(event));
    let refused = 0;
    for (let i = 0; i < 30; i++) {
      const work = () => (i % 2 ? new Promise(() => {}) : machine.work(200));
      sentinel.run('route', work, options).catch(() => refused++);
      for (let hop = 0; hop < 5; hop++) await Promise.resolve();
    }
    return { refused, events };
  }

  it.each(fields)('%s refuses inbound calls made with run, and names itself', async (field) => {
    const { refused, events } = await strain(field, inbound);
    expect(refused).toBeGreaterThan(0);
    expect(events[0]).toMatchObject({ kind: 'system', rule: { [field]: 0 }, dryRun: false });
  });

  it.each(fields)('%s leaves other calls alone', async (field) => {
    expect(await strain(field, {})).toEqual({ refused: 0, events: [] });
  });

  it.each(fields)('%s only reports in a dry run', async (field) => {
    const { refused, events } = await strain(field, inbound, { dryRun: true });
    expect(refused).toBe(0);
    expect(events[0]).toMatchObject({ kind: 'system', dryRun: true });
  });

  it.each([{ qps: 0 }, { maxQueueDelayMs: 10 }])('a dry run of %p reports a screened call once', (rule) => {
    const { sentinel, machine, call } = setUp([{ ...rule, dryRun: true }]);
    call();
    machine.work(50);
    const events = [];
    sentinel.events.subscribe((event) => events.push(event));
    expect(sentinel.shed(undefined)).toBeUndefined();
    expect(call(0, { screened: true })).toBe(true);
    expect(events).toHaveLength(1);
  });
});

describe('signals', () => {
  it('samples nothing while no rule or reader needs it', async () => {
    const { machine, call } = setUp([{ qps: 100, maxThread: 100, avgRt: 5000 }]);
    for (let i = 0; i < 5; i++) await machine.turn(call(1000) ? 0 : 1);
    expect(Object.values(machine.signals).flatMap(({ mock }) => mock.calls)).toEqual([]);
  });

  it('reads what the rules judge by, with no rule loaded', async () => {
    const { machine, sentinel, call } = setUp([]);
    machine.load = 1.5;
    sentinel.signals();
    machine.pass(600);
    call(100);
    call(300);
    call(0, { inbound: false });
    sentinel.enter('route', inbound);
    await machine.turn();
    expect(sentinel.signals()).toEqual({
      cpuUsage: 0.4,
      load: 1.5,
      queueDelayMs: 400,
      qps: 3,
      inFlight: 1,
      avgRtMs: 200,
    });
    await machine.turn(1000);
    expect(sentinel.signals()).toMatchObject({ cpuUsage: 0, queueDelayMs: 0, qps: 0, avgRtMs: 0 });
  });

  it('stops timing calls when no one reads any more, and starts again', () => {
    const { machine, sentinel, call } = setUp([]);
    sentinel.signals();
    machine.pass(600_000);
    call(10);
    call(10);
    expect(sentinel.signals().avgRtMs).toBe(0);
    call(10);
    expect(sentinel.signals().avgRtMs).toBe(10);
  });

  it('reads the real process by default', () => {
    let now = 0;
    const sentinel = new Sentinel({ clock: { now: () => now, schedule: jest.fn() } });
    sentinel.signals();
    for (const until = process.cpuUsage().user + 20_000; process.cpuUsage().user < until;);
    now = 1000;
    expect(sentinel.signals().cpuUsage).toBeGreaterThan(0);
  });

  it.each([
    [{ load: 3 }, 'signals.load'],
    [{ lod: () => 3 }, 'lod'],
  ])('refuses the option %p by name', (signals: any, name) => {
    expect(() => new Sentinel({ signals })).toThrow(name);
  });
});
