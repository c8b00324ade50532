import { hostname } from 'node:os';
import type { NestSentinel } from '../nest/nest-sentinel.js';
import type { RedisStore } from '../redis/redis-store.js';
import type { Status } from './api-types.js';
import { Editor } from './edits/editor.js';
import { RuleListing } from './edits/rule-listing.js';
import { RedisFleet } from './fleet/redis-fleet.js';
import { FleetView } from './views/fleet-view.js';
import { LocalView } from './views/local-view.js';

/** What the API reads and changes: this process, and the fleet if there is a Redis store. */
export class Backend {
  readonly editor: Editor;
  readonly listing: RuleListing;
  readonly view: FleetView;
  private readonly local: LocalView;
  private readonly fleet: RedisFleet | undefined;

  constructor(readonly sentinel: NestSentinel) {
    const { cluster } = sentinel;
    // Not `instanceof`: importing the class would load ioredis, which is optional.
    const store = cluster && 'client' in cluster ? (cluster as RedisStore) : undefined;
    this.local = new LocalView(sentinel, store?.instanceId ?? `${hostname()}:${process.pid}`);
    this.fleet =
      store &&
      new RedisFleet(store, {
        answer: (question) => this.local.answer(question),
        sync: () => this.editor.refresh(),
      });
    this.editor = new Editor(sentinel, this.fleet);
    this.listing = new RuleListing(sentinel);
    this.view = new FleetView(this.local, this.fleet);
  }

  /** Resolves once stored edits are in force, or Redis has failed to give them. */
  async start(): Promise<void> {
    await this.fleet?.start();
  }

  async status(): Promise<Status> {
    const instances = await this.view.answering();
    return {
      store: this.editor.storeStatus,
      rulesTag: this.listing.tag,
      dryRun: this.sentinel.engine.settings.dryRun,
      instances,
      silent: Math.max((this.fleet?.size ?? 1) - instances, 0),
    };
  }

  async close(): Promise<void> {
    this.local.close();
    this.listing.close();
    this.editor.close();
    await this.fleet?.close();
  }
}
