/** A simulated dependency, whose calls share it: all slow down together as more are inside. */
export interface Dependency {
  /** How many times longer than alone a call takes when `load` times the capacity is inside. */
  readonly slowdown: (load: number) => number;
  /** The work in one call, in ms when alone, from a random number. */
  readonly workMs: (random: number) => number;
  /** The share of calls that fail at a given load. */
  readonly failures?: (load: number) => number;
}

const thrashing = (load: number) => Math.max(1, load) ** 2;
const steady = (random: number) => 18 + 4 * random;
const exponential = (random: number) => -20 * Math.log(1 - random);

export const DEPENDENCIES = {
  'thrashes past a sharp knee': { slowdown: thrashing, workMs: steady },
  'the same, with noisy times': { slowdown: thrashing, workMs: exponential },
  'the same, 5% of calls 20 times slower': {
    slowdown: thrashing,
    workMs: (random) => (random < 0.05 ? 200 : 10),
  },
  'the same, 20% errors at any load': { slowdown: thrashing, workMs: steady, failures: () => 0.2 },
  'contends from the start': { slowdown: (load) => 1 + load / 2 + load ** 2, workMs: exponential },
  'queues until calls time out': {
    slowdown: (load) => Math.max(1, load),
    workMs: (random) => 4 * steady(random),
  },
  'fails instead of slowing': {
    slowdown: () => 1,
    workMs: steady,
    failures: (load) => 1 - 1 / thrashing(load),
  },
} satisfies Record<string, Dependency>;
