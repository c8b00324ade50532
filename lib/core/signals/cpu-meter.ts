import { cpuQuota } from './cpu-quota.js';
import type { SignalSource } from './source.js';

/**
 * CPU use as a share of what this process can really use, which is the larger of
 *
 *     CPU time / (elapsed × min(cores, quota))    a container at its quota, or worker threads on every core
 *     the event loop's busy time / elapsed        one saturated loop, however many cores stand idle
 *
 * It samples only when asked, so it needs no timer.
 */
export class CpuMeter {
  /** From 0 to 1, between the last two samples. */
  share = 0;
  /** The time between them that the share leaves over. */
  spareMs = 0;
  private last: { atMs: number; cpuTimeMs: number; loopBusyMs: number } | undefined;

  constructor(private readonly source: SignalSource) {}

  /** Takes a sample if the last one is a period old, and says whether it did. */
  refresh(now: number, periodMs: number): boolean {
    const { last, source } = this;
    if (last !== undefined && now - last.atMs < periodMs) return false;
    const next = { atMs: now, cpuTimeMs: source.cpuTimeMs(), loopBusyMs: source.loopBusyMs() };
    this.last = next;
    if (last !== undefined) {
      const perCoreMs = (next.cpuTimeMs - last.cpuTimeMs) / Math.min(source.cores(), cpuQuota(source));
      const elapsedMs = now - last.atMs;
      this.share = Math.min(1, Math.max(perCoreMs, next.loopBusyMs - last.loopBusyMs) / elapsedMs);
      this.spareMs = (1 - this.share) * elapsedMs;
    }
    return true;
  }
}
