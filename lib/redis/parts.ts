import { randomBytes, randomInt } from 'node:crypto';
import { hostname } from 'node:os';
import type { Engine } from '../core/engine.js';
import type { Clock } from '../core/time/clock.js';
import type { Connection } from './connection.js';
import { Link } from './link.js';
import type { StoreSettings } from './options.js';
import { Patience } from './patience.js';
import { Scripts } from './scripts.js';

/** What the pieces of one instance's store share. */
export class Parts {
  readonly prefix: string;
  readonly timeoutMs: number;
  readonly instanceId: string;
  readonly link: Link;
  readonly patience: Patience;
  readonly scripts: Scripts;
  /** The last known number of instances. */
  instances: number;
  private lastNumber = randomInt(2 ** 48 - 1) * 16;

  constructor(
    readonly engine: Engine,
    readonly connection: Connection,
    settings: StoreSettings,
    /** Real time, even if the engine's clock is a manual one: Redis and the network do not stop with it. */
    readonly clock: Clock,
  ) {
    this.prefix = settings.prefix;
    this.timeoutMs = settings.timeoutMs;
    this.instances = settings.instances;
    this.instanceId = `${hostname()}:${process.pid}:${randomBytes(4).toString('hex')}`;
    this.link = new Link(engine.reporter);
    this.patience = new Patience(clock, settings.timeoutMs);
    this.scripts = new Scripts(connection, clock, this.patience, settings.timeoutMs);
  }

  /** Each instance counts on from a random start below 2^52, so no two use the same number at the same time. */
  uniqueNumber(): number {
    return ++this.lastNumber;
  }
}
