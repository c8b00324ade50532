import { z } from 'zod';
import type { ClusterStore } from './cluster/cluster.js';
import { number } from './rules/fields.js';
import { describeProblem } from './rules/problems.js';
import { thisProcess, type SignalSource } from './signals/source.js';
import type { Slot } from './slots/custom.js';
import { EXACT_SAMPLE_COUNT } from './statistics/geometry.js';
import type { Clock } from './time/clock.js';

export interface SentinelOptions {
  /** Default: the system's monotonic time. Tests pass a `ManualClock`. */
  readonly clock?: Clock;
  /** Buckets in a window. The default, 1000, is exact; 2 gives Java Sentinel's decisions. */
  readonly sampleCount?: number;
  /** A cold warm-up rule admits `count / coldFactor`. Default 3. */
  readonly coldFactor?: number;
  /** The most keys or origins that one rule tracks. Default 100,000. */
  readonly maxKeys?: number;
  /** Your own checks, run after the built-in ones. */
  readonly slots?: readonly Slot[];
  /** Report what the rules would refuse, and refuse nothing. */
  readonly dryRun?: boolean;
  /** Stand-ins, for tests, for what system rules read from the process and its host. */
  readonly signals?: Partial<SignalSource>;
  /** Where `clusterMode` rules are decided. */
  readonly cluster?: ClusterStore;
}

const wholeAboveZero = number.int('must be a whole number').positive('must be above 0');

const reading = z.custom<() => never>((value) => typeof value === 'function', 'must be a function');

const settingsSchema = z.object({
  sampleCount: wholeAboveZero.max(10_000, 'must be 10000 or less').default(EXACT_SAMPLE_COUNT),
  coldFactor: number.gt(1, 'must be above 1').default(3),
  maxKeys: wholeAboveZero.max(10_000_000, 'must be 10000000 or less').default(100_000),
  dryRun: z.boolean('must be true or false').default(false),
  slots: z.array(z.custom<Slot>(hasCheck, 'must have a check method'), 'must be a list').default([]),
  cluster: z.custom<ClusterStore>(canBeJoined, 'must be a store, such as redisStore(url)').optional(),
  signals: z.partialRecord(z.enum(Object.keys(thisProcess)), reading, 'must be an object').default({}),
});

export type Settings = Readonly<z.output<typeof settingsSchema>>;

export function settingsFrom(options: SentinelOptions): Settings {
  const { data, error } = settingsSchema.safeParse(options, { reportInput: true });
  if (data) return data;
  const problems = error.issues.map(({ path, message, input }) =>
    describeProblem({ field: path.join('.'), message, value: input }),
  );
  throw new RangeError(`Invalid Sentinel options: ${problems.join('; ')}`);
}

function canBeJoined(value: unknown): boolean {
  return !Array.isArray(value) && typeof (value as Partial<ClusterStore> | null)?.join === 'function';
}

function hasCheck(slot: unknown): boolean {
  return typeof (slot as Partial<Slot> | null)?.check === 'function';
}
