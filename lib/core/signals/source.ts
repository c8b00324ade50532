import { readFileSync } from 'node:fs';
import { availableParallelism, loadavg } from 'node:os';
import { performance } from 'node:perf_hooks';

/** What system rules read from the process and its host. Tests replace any part through the `signals` option. */
export interface SignalSource {
  /** The CPU time that all of this process's threads have used so far. */
  cpuTimeMs(): number;
  /** The time so far in which the event loop was not waiting for events. */
  loopBusyMs(): number;
  /** The cores that this process may run on, whatever its quota. */
  cores(): number;
  /** The host's one-minute load average. */
  load(): number;
  /** A file under `/proc` or `/sys/fs/cgroup`, or nothing if it cannot be read. */
  readFile(path: string): string | undefined;
}

export const thisProcess: SignalSource = {
  cpuTimeMs() {
    const { user, system } = process.cpuUsage();
    return (user + system) / 1000;
  },
  loopBusyMs: () => performance.eventLoopUtilization().active,
  cores: () => availableParallelism(),
  load: () => loadavg()[0]!,
  readFile(path) {
    try {
      return readFileSync(path, 'utf8');
    } catch {
      return undefined;
    }
  },
};
