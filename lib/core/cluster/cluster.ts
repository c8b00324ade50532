import type { Check } from '../check.js';
import type { Engine } from '../engine.js';
import type { Resource } from '../resource.js';
import type { Limit } from '../slots/limit.js';

/** Decides `clusterMode` rules together with other instances. */
export interface Cluster {
  /** The check that takes the place of a local limit. */
  share(limit: Limit, resource: Resource, engine: Engine): Check;
  close(): Promise<void>;
}
