/** One figure for each round. */
export type Samples = readonly number[];

export interface Schedule {
  readonly rounds: number;
  /** Rounds that run first and are thrown away. Default 1. */
  readonly warmUps?: number;
}

/**
 * Measures each contender once a round, one at a time, so that a slow spell of the machine falls on all alike.
 * Each round starts one contender further on, so that none is always first.
 */
export async function interleave<Name extends string, Result = number>(
  names: readonly Name[],
  { rounds, warmUps = 1 }: Schedule,
  measure: (name: Name) => Promise<Result>,
): Promise<Record<Name, Result[]>> {
  const results = byName(names, (): Result[] => []);
  for (let round = 0; round < warmUps + rounds; round++) {
    for (let turn = 0; turn < names.length; turn++) {
      const name = names[(round + turn) % names.length]!;
      const result = await measure(name);
      if (round >= warmUps) results[name].push(result);
    }
  }
  return results;
}

export function byName<Name extends string, Value>(
  names: readonly Name[],
  valueFor: (name: Name) => Value,
): Record<Name, Value> {
  return Object.fromEntries(names.map((name) => [name, valueFor(name)])) as Record<Name, Value>;
}

/** `byName` for values that take time to make. They are made side by side. */
export async function allByName<Name extends string, Value>(
  names: readonly Name[],
  valueFor: (name: Name) => Promise<Value>,
): Promise<Record<Name, Value>> {
  const values = await Promise.all(names.map(valueFor));
  return byName(names, (name) => values[names.indexOf(name)]!);
}

export function quantile(samples: Samples, share: number): number {
  const sorted = samples.toSorted((a, b) => a - b);
  const position = (sorted.length - 1) * share;
  const below = sorted[Math.floor(position)]!;
  return below + (sorted[Math.ceil(position)]! - below) * (position % 1);
}

export const median = (samples: Samples): number => quantile(samples, 0.5);

/** Half the distance between the quartiles. */
export const spread = (samples: Samples): number => (quantile(samples, 0.75) - quantile(samples, 0.25)) / 2;

// These pair the figures of each round, which cancels what the machine did to that round as a whole.
export const minus = (a: Samples, b: Samples): Samples => a.map((value, round) => value - b[round]!);
export const over = (a: Samples, b: Samples): Samples => a.map((value, round) => value / b[round]!);
