import type { ClusterHealth } from '../core/cluster/cluster.js';
import type { Reporter } from '../core/events.js';
import { withoutArguments } from './connection.js';

const SOURCE = 'redisStore';

/** Whether Redis is deciding. It reports each outage, and its end, once. */
export class Link {
  state: ClusterHealth['state'] = 'idle';
  lastError: string | undefined;
  /** The key prefix of the batch that last failed. On a Redis Cluster, other shards say nothing about that one. */
  troubledHome: string | undefined;
  private readonly listeners: (() => void)[] = [];

  constructor(private readonly reporter: Reporter) {}

  /** Calls are left to Redis, and not to this instance's share. */
  get deciding(): boolean {
    return this.state === 'up' || this.state === 'connecting';
  }

  onChange(listener: () => void): void {
    this.listeners.push(listener);
  }

  succeed(): void {
    if (this.state === 'up' || this.state === 'closed') return;
    const recovered = this.state === 'down';
    this.troubledHome = undefined;
    this.moveTo('up');
    if (recovered)
      this.reporter.notify({
        type: 'recovery',
        source: SOURCE,
        message: 'Redis decides cluster rules again.',
      });
  }

  fail(error: Error): void {
    if (this.state === 'closed') return;
    // A refused connection to a name with several addresses is an AggregateError, which has only a code.
    this.lastError = withoutArguments(error.message) || (error as NodeJS.ErrnoException).code;
    if (this.state === 'down') return;
    this.moveTo('down');
    const message = `Redis cannot decide cluster rules (${this.lastError}), so this instance enforces its share.`;
    // ioredis attaches the failed command, which may hold a password or callers' keys.
    this.reporter.notify({ type: 'fault', source: SOURCE, message, error: new Error(this.lastError) });
  }

  moveTo(state: ClusterHealth['state']): void {
    this.state = state;
    for (const listener of this.listeners) listener();
  }
}
