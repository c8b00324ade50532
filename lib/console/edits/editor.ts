import { isDeepStrictEqual } from 'node:util';
import { Logger } from '@nestjs/common';
import type { Subscription } from 'rxjs';
import { LAYERS } from '../../core/rules/layers.js';
import { quote } from '../../core/rules/problems.js';
import type { Sentinel } from '../../core/sentinel.js';
import { ApiError, messageOf } from '../api-error.js';
import type { Status } from '../api-types.js';
import { consoleLayer, dependsOnLowerLayers } from './console-layer.js';
import { difference } from './difference.js';
import { NO_EDITS, reconciled, revised, revisionOf, type Content, type Edits } from './edits.js';

/** Where the fleet's edits are kept. */
export interface EditStore {
  /** Gives `known` itself if that is what is stored. Rejects with `UnreadableEdits` if this release cannot read them. */
  load(known: Edits): Promise<Edits>;
  /** False, with nothing written, if the store no longer holds `expected`. */
  replace(expected: Edits, next: Edits): Promise<boolean>;
}

export class UnreadableEdits extends Error {}

const MOST_TRIES = 10;

/** Holds the console's edits, keeps them in force, and keeps them in step with the store. */
export class Editor {
  edits = NO_EDITS;
  storeStatus: Status['store'];
  private readonly logger = new Logger('SentinelConsole');
  private readonly subscription: Subscription;
  private lastTask: Promise<unknown> = Promise.resolve();

  constructor(
    private readonly sentinel: Sentinel,
    private readonly store: EditStore | undefined,
  ) {
    this.storeStatus = { kind: store ? 'redis' : 'process', state: 'up', problem: null };
    this.subscription = sentinel.notices.subscribe((notice) => {
      if (notice.type !== 'rules') return;
      if (notice.layer !== LAYERS.console.name && dependsOnLowerLayers(this.edits.rules)) this.applyRules();
      // A new degrade rule brings a new breaker, which must be forced like the one before it.
      for (const { resource, state } of this.edits.breakers) this.force(resource, state);
    });
  }

  /** Catches up with the store. A failure is reported in `storeStatus`, and the edits in force stay. */
  async refresh(): Promise<void> {
    await this.inTurn(() => this.sync()).catch(() => undefined);
  }

  /** The edits, including one that another instance has only just saved. Does not wait for a store that is down. */
  async latest(): Promise<Edits> {
    if (this.storeStatus.state === 'up') await this.refresh();
    return this.edits;
  }

  /** Saves what `edit` makes of the latest edits. It is asked again if another instance saves first. */
  change(by: string, edit: (current: Content) => Partial<Content>): Promise<Edits> {
    return this.inTurn(async () => {
      for (let tried = 0; tried < MOST_TRIES; tried++) {
        if (!(await this.sync())) continue;
        const content = { ...this.edits, ...edit(this.edits) };
        if (isDeepStrictEqual(content, this.edits)) return this.edits;
        const next = revised(this.edits, content, by, this.sentinel);
        if (await this.save(this.edits, next)) return this.adopt(next);
      }
      throw new ApiError(503, 'Other instances kept saving first. Nothing was changed; try again.');
    });
  }

  close(): void {
    this.subscription.unsubscribe();
  }

  private inTurn<Result>(task: () => Promise<Result>): Promise<Result> {
    const result = this.lastTask.then(task);
    this.lastTask = result.catch(() => undefined);
    return result;
  }

  /** Resolves with whether the store now holds this instance's edits. */
  private async sync(): Promise<boolean> {
    if (!this.store) return true;
    const stored = await this.store
      .load(this.edits)
      .catch((error) => this.fail(error, 'Nothing was changed.'));
    const standing = reconciled(this.edits, stored, this.sentinel);
    if (standing !== stored) {
      if (!(await this.save(stored, standing))) return false;
      this.logger.warn('Redis had lost edits made in the console. This instance has written them back.');
    }
    this.report('up', null);
    this.adopt(standing);
    return true;
  }

  private async save(expected: Edits, next: Edits): Promise<boolean> {
    const unknownOutcome = 'If the change did arrive, it will show once Redis answers.';
    return this.store?.replace(expected, next).catch((error) => this.fail(error, unknownOutcome)) ?? true;
  }

  private fail(error: unknown, outcome: string): never {
    const isUnreadable = error instanceof UnreadableEdits;
    const problem = isUnreadable ? error.message : `Redis failed: ${messageOf(error).replace(/\.$/, '')}.`;
    this.report(isUnreadable ? 'unreadable' : 'down', problem);
    throw new ApiError(isUnreadable ? 409 : 503, `${problem} ${outcome}`);
  }

  private report(state: Status['store']['state'], problem: string | null): void {
    const hasChanged = state !== this.storeStatus.state;
    this.storeStatus = { ...this.storeStatus, state, problem };
    if (!hasChanged) return;
    const message =
      problem === null ? 'Edits are in step with Redis again.' : `${problem} The edits in force stay.`;
    this.sentinel.emit({ type: problem === null ? 'recovery' : 'fault', source: 'console', message });
  }

  private adopt(next: Edits): Edits {
    const previous = this.edits;
    if (revisionOf(next) === revisionOf(previous)) return previous;
    this.edits = next;
    const { before, after, breakers } = difference(previous, next, this.sentinel.rules);
    const lead = `Edit by ${quote(next.changes[0]?.by)}:`;
    for (const { resource, before, after } of breakers) {
      this.logger.log(`${lead} breaker of ${quote(resource)} before ${before}, after ${after}`);
      this.force(resource, after);
    }
    if (before.length + after.length > 0) {
      this.logger.log(`${lead} rules before ${JSON.stringify(before)}, after ${JSON.stringify(after)}`);
    }
    if (!isDeepStrictEqual(previous.rules, next.rules)) this.applyRules();
    return next;
  }

  private applyRules(): void {
    const { rules } = this.sentinel;
    rules.set(LAYERS.console, consoleLayer(this.edits.rules, rules));
  }

  private force(resource: string, state: 'open' | 'closed' | 'auto'): void {
    const { sentinel } = this;
    if (sentinel.rules.matching(resource).some(({ kind }) => kind === 'degrade'))
      sentinel.forceBreaker(resource, state);
  }
}
