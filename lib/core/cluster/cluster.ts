import type { Check } from '../check.js';
import type { Engine } from '../engine.js';
import type { Memory } from '../memory.js';
import type { Refusal } from '../refusal.js';
import type { Limit } from '../slots/limit.js';

/** Where `clusterMode` rules are decided, such as `redisStore(url)`. */
export interface ClusterStore {
  /** Each engine that is given the store becomes an instance of its own. */
  join(engine: Engine): Cluster;
}

/** One instance's part in deciding `clusterMode` rules together with the others. */
export interface Cluster {
  /** A rule needs the store. Until then it makes no connection. */
  open(): void;
  /** The check that takes the place of a local limit. */
  share(limit: Limit, placement: Placement): Check;
  /** Resolves once the first attempt to connect is over, whatever came of it. */
  ready(): Promise<void>;
  health(): ClusterHealth;
  close(): Promise<void>;
}

export interface ClusterHealth {
  /** `idle` until a rule needs the store. While it is `down`, this instance enforces its share. */
  readonly state: 'idle' | 'connecting' | 'up' | 'down' | 'closed';
  /** The last known number of instances. */
  readonly instances: number;
  readonly lastError: string | undefined;
}

/** The store's answer about one call: its refusal, or nothing if it agrees. It never rejects. */
export interface Confirmation extends PromiseLike<Refusal | undefined> {
  /** When the store's reply came, by the engine's clock. One reading serves all the calls in a reply. */
  readonly answeredAt: number | undefined;
  /** Set by the time that `whenAnswered` resolves. */
  readonly refusal: Refusal | undefined;
  /** Cheaper than `then`: calls that travel together share the promise. For a call that has ended it may resolve early. */
  whenAnswered(): Promise<void>;
  /** For a call that cannot wait for the store: this instance's share answers now. */
  forgo(): Refusal | undefined;
}

/** Which counters a limit stands for. */
export interface Placement {
  readonly resource: string;
  /** Tells the resource's rules apart. It is the same on every instance, and after a change of threshold. */
  readonly identity: string;
  /** Where the limit keeps its local state. */
  readonly memory: Memory;
}
