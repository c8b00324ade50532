import type { Check } from '../core/check.js';
import type { Cluster, ClusterHealth, ClusterStore, Placement } from '../core/cluster/cluster.js';
import type { Limit } from '../core/slots/limit.js';
import { SystemClock } from '../core/time/system-clock.js';
import { assertUrlOrClient, connectionTo, type RedisClient, type UrlOrClient } from './connection.js';
import { Heartbeat } from './heartbeat.js';
import { storeSettings, type RedisStoreOptions } from './options.js';
import { Outbox } from './outbox.js';
import { Parts } from './parts.js';
import { SharedLimit } from './shared-limit.js';

/** Shares `clusterMode` rules between all instances that use the same Redis and prefix. */
export function redisStore(urlOrClient: UrlOrClient, options: RedisStoreOptions = {}): ClusterStore {
  assertUrlOrClient(urlOrClient, 'redisStore');
  const settings = storeSettings(options);
  return {
    join: (engine) =>
      new RedisStore(new Parts(engine, connectionTo(urlOrClient, 'redisStore'), settings, new SystemClock())),
  };
}

/** One instance's place in the cluster: its `Sentinel.cluster`. */
export class RedisStore implements Cluster {
  /** For keeping other things beside the counters. Do not close it. */
  readonly client: RedisClient;
  readonly prefix: string;
  readonly instanceId: string;
  private readonly outbox: Outbox;
  private readonly heartbeat: Heartbeat;

  constructor(private readonly parts: Parts) {
    this.client = parts.connection.client;
    this.prefix = parts.prefix;
    this.instanceId = parts.instanceId;
    this.outbox = new Outbox(parts);
    this.heartbeat = new Heartbeat(parts, () => this.outbox.renewLeases());
  }

  open(): void {
    if (this.parts.link.state === 'idle') this.heartbeat.start();
  }

  share(limit: Limit, placement: Placement): Check {
    return new SharedLimit(this.parts, this.outbox, limit, placement);
  }

  async ready(): Promise<void> {
    const { link } = this.parts;
    if (link.state === 'connecting') await new Promise<void>((resolve) => link.onChange(resolve));
  }

  health(): ClusterHealth {
    const { link, instances } = this.parts;
    return { state: link.state, instances, lastError: link.lastError };
  }

  async close(): Promise<void> {
    const { link, connection } = this.parts;
    if (link.deciding) await this.outbox.drained();
    const wasUp = link.state === 'up';
    link.moveTo('closed');
    await this.heartbeat.stop(wasUp);
    connection.close();
  }
}
