import { figure, note, section, sized, table, verdict } from '../support/index.js';
import { DEPENDENCIES, type Dependency } from './dependencies.js';
import { concurrencyRule, Simulation, TIMEOUT_MS, type Phase } from './simulation.js';

const COUNT = 200;
const CAPACITY = 30;
const PER_SECOND = 4500;
const SECONDS = 60;
const SEARCH_SECONDS = 20;
const SEEDS = sized([1, 2, 3], [1]);

const overloaded = (capacity: number, seconds = SECONDS): Phase => ({
  seconds,
  capacity,
  perSecond: PER_SECOND,
});

function goodput(simulation: Simulation, phase: Phase): number {
  return simulation.run(phase).succeeded / phase.seconds;
}

function fixedGoodput(dependency: Dependency, capacity: number, limit: number): number {
  const simulation = new Simulation(concurrencyRule(limit, false), dependency);
  simulation.run(overloaded(capacity, 1));
  return goodput(simulation, overloaded(capacity, sized(20, 8)));
}

/** With hindsight, and for this one capacity. */
function bestFixedGoodput(dependency: Dependency, capacity: number): number {
  const shares = [0.6, 0.8, 0.93, 1, 1.07, 1.2, 1.5, 2];
  return Math.max(...shares.map((share) => fixedGoodput(dependency, capacity, Math.round(share * capacity))));
}

function follow(simulation: Simulation, capacity: number, best: number) {
  const searching = goodput(simulation, overloaded(capacity, SEARCH_SECONDS)) / best;
  return { searching, settled: goodput(simulation, overloaded(capacity)) / best };
}

await section('Adaptive concurrency: goodput, as a percentage of the best fixed limit’s', async () => {
  const rows = Object.entries<Dependency>(DEPENDENCIES).map(([name, dependency]) => {
    const [best, bestHalved] = [CAPACITY, CAPACITY / 2].map((each) => bestFixedGoodput(dependency, each));
    const runs = SEEDS.map((seed) => {
      const simulation = new Simulation(concurrencyRule(COUNT, true), dependency, seed);
      return [
        follow(simulation, CAPACITY, best!),
        follow(simulation, CAPACITY / 2, bestHalved!),
        follow(simulation, CAPACITY, best!),
      ];
    });
    const worst = (span: 'searching' | 'settled') =>
      [0, 1, 2].map((phase) => 100 * Math.min(...runs.map((run) => run[phase]![span])));
    const [searching, settled] = [worst('searching'), worst('settled')];
    const unadapted = [
      fixedGoodput(dependency, CAPACITY, COUNT) / best!,
      fixedGoodput(dependency, CAPACITY / 2, CAPACITY) / bestHalved!,
    ];
    return [
      name,
      ...unadapted.map((share) => figure(100 * share)),
      ...settled.map((share, phase) => `${figure(share)} (${figure(searching[phase]!)})`),
      verdict(Math.min(...settled), { atLeast: 90 }, '%'),
    ];
  });
  table(
    [
      'Dependency',
      `Fixed ${COUNT}`,
      `Fixed ${CAPACITY}, halved`,
      'Adaptive',
      'Then halved',
      'Then restored',
      'Target',
    ],
    rows,
  );
  note(
    `Simulated: ${PER_SECOND} calls a second, a ${TIMEOUT_MS} ms time-out, a knee at ${CAPACITY} calls at once. ` +
      `Each adaptive figure is the worst of ${SEEDS.length} seeds: in brackets the first ${SEARCH_SECONDS} s after a change, and before them the next ${SECONDS} s.`,
  );
});

await section('Adaptive concurrency: refusals of a light load', async () => {
  const rows = Object.entries<Dependency>(DEPENDENCIES).map(([name, dependency]) => {
    const perSecond = bestFixedGoodput(dependency, CAPACITY) / 2;
    const light = { seconds: SECONDS, capacity: CAPACITY, perSecond };
    const simulation = new Simulation(concurrencyRule(COUNT, true), dependency);
    const [before, , after] = [light, overloaded(CAPACITY), light].map((phase) => simulation.run(phase));
    return [name, ...[before!, after!].map(({ refused, offered }) => figure((100 * refused) / offered))];
  });
  table(['Dependency', 'Refused at half its best goodput, %', 'The same after an overload, %'], rows);
});
