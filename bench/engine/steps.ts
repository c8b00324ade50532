import { Sentinel, type CallOptions, type RuleSet, type SentinelOptions } from 'nestjs-sentinel/core';

export function sentinelWith(rules: RuleSet, options?: SentinelOptions): Sentinel {
  const sentinel = new Sentinel(options);
  sentinel.loadRules(rules);
  return sentinel;
}

export function enterAndExit(sentinel: Sentinel, resource: string, options?: CallOptions): void {
  const entry = sentinel.enter(resource, options);
  if (!entry.admitted || !entry.running) throw new Error(`A call to ${resource} did not pass at once`);
  entry.exit();
}

export function beRefused(sentinel: Sentinel, resource: string, options?: CallOptions): void {
  if (sentinel.enter(resource, options).admitted) throw new Error(`A call to ${resource} was not refused`);
}

/** Visits all of `0..size - 1` in an order that no cache can foresee. The size must not be a multiple of 7919. */
export const scattered = (index: number, size: number): number => ((index % size) * 7919) % size;
