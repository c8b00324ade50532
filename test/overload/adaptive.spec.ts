import fc from 'fast-check';
import { Sentinel, type Entry } from 'nestjs-sentinel/core';
import { DEPENDENCIES, type Dependency } from '../../bench/adaptive/dependencies.js';
import { concurrencyRule, Simulation } from '../../bench/adaptive/simulation.js';
import { admittedOf, Machine } from './machine.js';

const ADAPTIVE = { resource: 'dependency', grade: 'concurrency', count: 200, adaptive: true } as const;
const thrashing = DEPENDENCIES['thrashes past a sharp knee'];
const overload = (capacity: number, seconds = 15) => ({ seconds, capacity, perSecond: 2000 });

function limitIn({ sentinel }: { sentinel: Sentinel }, options?: object): number {
  const decision = sentinel.enter('dependency', options);
  const [{ limit }] = sentinel.quotas(decision);
  if (decision.admitted) decision.exit('ignored');
  return limit;
}

describe('adaptive concurrency in front of a simulated dependency', () => {
  const kinds = Object.entries<Dependency>(DEPENDENCIES);

  it.each(kinds)('comes close to a limit fixed at the knee, as that moves: %s', (_, dependency) => {
    const adaptive = new Simulation({ flow: [ADAPTIVE] }, dependency);
    for (const capacity of [20, 10, 20]) {
      const fixed = new Simulation(concurrencyRule(capacity, false), dependency).run(overload(capacity));
      adaptive.run(overload(capacity, 20));
      const goodput = adaptive.run(overload(capacity, 45)).succeeded / 45;
      expect(goodput / (fixed.succeeded / 15)).toBeGreaterThan(0.9);
    }
  });

  it.each([1, 2, 3])('does not stay where time-outs hide the slow calls, with seed %d', (seed) => {
    const dependency = DEPENDENCIES['the same, 5% of calls 20 times slower'];
    const simulation = new Simulation({ flow: [ADAPTIVE] }, dependency, seed);
    const busy = (capacity: number, seconds: number) => ({ seconds, capacity, perSecond: 4500 });
    simulation.run(busy(30, 80));
    simulation.run(busy(15, 20));
    // Fifteen at once, of 19.5 ms on average.
    expect(simulation.run(busy(15, 60)).succeeded / 60).toBeGreaterThan((0.85 * 15) / 0.0195);
  });

  it.each(kinds)('refuses nothing of a light load: %s', (_, dependency) => {
    const simulation = new Simulation({ flow: [ADAPTIVE] }, dependency);
    expect(simulation.run({ seconds: 60, capacity: 40, perSecond: 200 }).refused).toBe(0);
  });

  it('acts on a collapse that stays below the count', () => {
    const simulation = new Simulation({ flow: [{ ...ADAPTIVE, count: 5000 }] }, thrashing);
    simulation.run({ seconds: 5, capacity: 40, perSecond: 1000 });
    simulation.run({ seconds: 15, capacity: 10, perSecond: 1000 });
    expect(Math.abs(limitIn(simulation) - 10)).toBeLessThanOrEqual(2);
  });

  it('stays near the count while more concurrency gets more done', () => {
    const simulation = new Simulation(concurrencyRule(20, true), thrashing);
    expect(simulation.run(overload(1000)).succeeded / 15).toBeGreaterThan(0.95 * 980);
  });

  it('recovers from an outage', () => {
    let down = true;
    const simulation = new Simulation({ flow: [ADAPTIVE] }, { ...thrashing, failures: () => Number(down) });
    simulation.run(overload(20));
    expect(limitIn(simulation)).toBeLessThan(10);
    down = false;
    simulation.run(overload(20, 5));
    expect(Math.abs(limitIn(simulation) - 20)).toBeLessThanOrEqual(3);
  });

  it.each([
    ['key', { paramFlow: [{ ...ADAPTIVE, paramIdx: 0 }] }, (name) => ({ args: [name] })],
    ['origin', { flow: [{ ...ADAPTIVE, limitApp: 'other' }] }, (name) => ({ origin: name })],
  ])('finds a limit for each %s', (_, rules, as) => {
    const simulation = new Simulation(rules, thrashing, 1, as('busy'));
    simulation.run(overload(20));
    expect(Math.abs(limitIn(simulation, as('busy')) - 20)).toBeLessThanOrEqual(2);
    expect(limitIn(simulation, as('quiet'))).toBe(200);
  });

  it('keeps what it has learned when the count changes, and never passes the count', () => {
    const simulation = new Simulation({ flow: [ADAPTIVE] }, thrashing);
    simulation.run(overload(20));
    simulation.sentinel.loadRules(concurrencyRule(300, true));
    expect(limitIn(simulation)).toBeLessThan(25);
    simulation.sentinel.loadRules(concurrencyRule(5, true));
    expect(limitIn(simulation)).toBe(5);
  });
});

describe('adaptive concurrency, call by call', () => {
  function setUp(count = 200) {
    const clock = new Machine();
    const sentinel = new Sentinel({ clock });
    sentinel.loadRules(concurrencyRule(count, true));
    const fill = () =>
      Array.from({ length: 250 }, () => sentinel.enter('dependency')).filter((each) => each.admitted);
    /** Forty times over, fills every slot and ends the calls after 10 ms. */
    const waves = (end: (entry: Entry) => void) => {
      for (let wave = 0; wave < 40; wave++) {
        const entries = fill();
        clock.pass(10);
        entries.forEach(end);
      }
    };
    return { clock, sentinel, fill, waves };
  }

  it.each([0, 1, 200])('starts at the count of %d', (count) => {
    expect(setUp(count).fill()).toHaveLength(count);
  });

  it.each(['error', 'cancelled'] as const)('backs off when every call ends as %s', (outcome) => {
    const made = setUp();
    made.waves((entry) => entry.exit(outcome));
    expect(limitIn(made)).toBeLessThan(30);
  });

  it.each([
    ['are the caller’s own fault', (entry) => entry.exit('ignored')],
    ['are streams whose client leaves', (entry) => (entry.respond('success'), entry.exit('cancelled'))],
  ])('does not back off for calls that %s', (_, end) => {
    const made = setUp();
    made.waves(end);
    expect(limitIn(made)).toBeGreaterThan(150);
  });

  it('forgets after a minute without calls', () => {
    const made = setUp();
    made.waves((entry) => entry.exit('error'));
    made.clock.pass(60_000);
    expect(made.fill()).toHaveLength(200);
  });

  it('lets a batch above the limit in force pass alone', () => {
    const { sentinel, waves } = setUp();
    waves((entry) => entry.exit('error'));
    expect(admittedOf(2, () => sentinel.enter('dependency', { cost: 100 }).admitted)).toBe(1);
  });

  it('keeps the limit a whole number from 1 to the count, whatever calls do', () => {
    const wave = fc.tuple(fc.nat(250), fc.constantFrom(0, 0.01, 5, 900), fc.constantFrom('success', 'error'));
    const waves = fc.array(wave, { minLength: 20, maxLength: 60 });
    const property = fc.property(fc.integer({ min: 1, max: 60 }), waves, (count, list) => {
      const { clock, sentinel } = setUp(count);
      for (const [calls, ms, outcome] of list) {
        const entries = Array.from({ length: calls }, () => sentinel.enter('dependency'));
        clock.pass(ms);
        for (const entry of entries) if (entry.admitted) entry.exit(outcome as 'success' | 'error');
        const limit = limitIn({ sentinel });
        if (!(Number.isInteger(limit) && limit >= 1 && limit <= count)) return false;
      }
      return true;
    });
    fc.assert(property, { seed: 3, numRuns: 60 });
  });
});
