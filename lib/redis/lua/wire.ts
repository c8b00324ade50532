/**
 * What Node and the script agree on. Both ways, a message is a row of little-endian doubles, which Lua reads with no
 * parsing and no loss of precision. Times are milliseconds by Redis's clock.
 *
 *     request   deadline, where the steps start, recipes..., steps...
 *     step      action, calls, cost, lease, claims, where each claim's recipe is; a refund adds its receipt and missed start
 *     reply     now, whether it was in time, answers...
 *     answer    passed, turns, each turn; then for each claim: remaining, reset, retry
 *     turn      wait, and each claim's receipt: a time and a length
 *
 * Calls that passed as one have one turn between them, or none if they only fitted in a window.
 * Steps take their keys from KEYS in order: one for each claim, and a second for a warm-up. A refund's first is a mark.
 * A request with no steps is a probe: it writes its one key, to show that this shard takes writes.
 */
export const Action = {
  ask: 0,
  /** An ask with one claim, on a fail-fast window. */
  askWindow: 1,
  askPrioritized: 2,
  /** An ask that charges nothing. */
  peek: 3,
  renew: 4,
  refund: 5,
} as const;

export const Shape = { window: 0, bucket: 1, pacer: 2, leases: 3 } as const;

/** In place of a retry time. */
export const NO_RETRY = -1;
export const NOT_REFUSING = -2;

/** Fields that a shape has no use for are 0. */
export const RECIPE_FIELDS = [
  'limit',
  'windowMs',
  'sampleCount',
  'ttl',
  'shape',
  'capacity',
  'maxWaitMs',
  'weighs',
  'coldFactor',
  'warn',
  'max',
  'coldPasses',
] as const;

export const DOUBLE = 8;
