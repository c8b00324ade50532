import type { Wait } from '../core/time/clock.js';
import { Batch } from './batch.js';
import type { Parts } from './parts.js';
import { noAnswer } from './scripts.js';

const BEAT_MS = 1000;
/** Beats start quick and slow down, so that instances which boot together soon know of each other. */
const FIRST_BEAT_MS = 25;
const BEAT_WHILE_DOWN_MS = 250;
/** An instance that has been silent for this long no longer counts. */
const PRESENCE_MS = 4000;
/** After an outage, the time that the others get to report back before the count may fall. */
const GRACE_MS = 2000;
/** A connection that has been of no use for this long may lead to a vanished host, or to a former primary. */
const REDISCOVER_AFTER_MS = 5000;
/** A failure this soon after a recovery shows that the probe proved too little, so each further one is given longer. */
const RELAPSE_MS = 1000;
const LONGEST_REST_MS = 8000;

/** Counts the instances, and finds out when Redis goes and when it is back. */
export class Heartbeat {
  private readonly key: string;
  private readonly patienceMs: number;
  private next: Wait | undefined;
  private pauseMs = FIRST_BEAT_MS;
  /** No beat is sent while one is unanswered, so none pile up behind a frozen server. */
  private unanswered: Promise<unknown> | undefined;
  private heardAt: number | undefined;
  private graceEndsAt = -Infinity;
  private rediscoverAt = Infinity;
  private recoveredAt = -Infinity;
  private restMs = 0;
  private restEndsAt = -Infinity;

  constructor(
    private readonly parts: Parts,
    private readonly onBeat: () => void,
  ) {
    this.key = `${parts.prefix}instances`;
    this.patienceMs = Math.max(parts.timeoutMs, BEAT_MS);
  }

  start(): void {
    const { connection, link, patience } = this.parts;
    const { client } = connection;
    const connecting = patience.watch(this.patienceMs, () => link.fail(noAnswer(this.patienceMs)));
    link.moveTo('connecting');
    link.onChange(() => {
      patience.end(connecting);
      this.pauseMs = FIRST_BEAT_MS;
      if (link.state === 'down') this.planReturn();
      this.scheduleNext();
    });
    client.on('ready', this.connected).on('close', this.disconnected);
    if (client.status === 'wait') client.connect().catch(() => undefined);
    else if (client.status === 'ready') this.connected();
    else if (client.status === 'end' || client.status === 'reconnecting') this.disconnected();
  }

  /** Takes this instance off the list, so that the others' shares grow at once. */
  async stop(wasUp: boolean): Promise<void> {
    const { connection, patience, scripts, instanceId, timeoutMs } = this.parts;
    this.next?.cancel();
    connection.client.off('ready', this.connected).off('close', this.disconnected);
    if (!wasUp) return;
    await new Promise<void>((resolve) => {
      const watch = patience.watch(timeoutMs, resolve);
      const left = (): unknown => patience.end(watch) && resolve();
      scripts.presence(this.key, instanceId, 0).then(left, left);
    });
  }

  private readonly connected = (): void => {
    this.unanswered = undefined;
    void this.beat();
  };

  private readonly disconnected = (): void => {
    const { link, connection } = this.parts;
    link.fail(connection.lastError ?? new Error('the connection is closed'));
  };

  private planReturn(): void {
    const now = this.parts.clock.now();
    const relapsed = now - this.recoveredAt < RELAPSE_MS;
    this.restMs = relapsed ? Math.min(2 * (this.restMs || BEAT_WHILE_DOWN_MS), LONGEST_REST_MS) : 0;
    this.restEndsAt = now + this.restMs;
    this.rediscoverAt = this.restEndsAt + REDISCOVER_AFTER_MS;
  }

  private scheduleNext(): void {
    const { clock, link, connection } = this.parts;
    this.next?.cancel();
    if (link.state === 'closed') return;
    const pauseMs = link.state === 'down' ? BEAT_WHILE_DOWN_MS : this.pauseMs;
    this.pauseMs = Math.min(2 * this.pauseMs, BEAT_MS);
    const tick = (): void => {
      this.scheduleNext();
      if (link.state === 'down' && clock.now() >= this.rediscoverAt) {
        this.rediscoverAt = clock.now() + REDISCOVER_AFTER_MS;
        connection.rediscover();
      } else if (connection.client.status === 'ready' && this.unanswered === undefined) void this.beat();
    };
    this.next = clock.schedule(clock.now() + pauseMs, tick, { background: true });
  }

  private async beat(): Promise<void> {
    const { clock, link, patience, scripts, instanceId } = this.parts;
    const watch = patience.watch(this.patienceMs, () => link.fail(noAnswer(this.patienceMs)));
    const answer = (this.unanswered = scripts.presence(this.key, instanceId, PRESENCE_MS));
    try {
      const { count, wasMissing } = await answer;
      if (!patience.end(watch) || link.state === 'closed') return;
      this.recount(count, wasMissing);
      if (link.state === 'down') {
        if (clock.now() < this.restEndsAt) return;
        await this.probe();
        this.recoveredAt = clock.now();
      }
      link.succeed();
      this.onBeat();
    } catch (error) {
      patience.end(watch);
      link.fail(error as Error);
    } finally {
      if (this.unanswered === answer) this.unanswered = undefined;
    }
  }

  /** A write, held to a decision's deadline. Without it a slow Redis, or a lost or full shard, would come and go. */
  private probe(): Promise<unknown> {
    const { link, prefix, scripts } = this.parts;
    const home = link.troubledHome ?? prefix;
    const request = new Batch(this.parts, home).request();
    return new Promise((answered, failed) => scripts.decide([`${home}#probe`], request, answered, failed));
  }

  private recount(count: number, wasMissing: boolean): void {
    const { parts, heardAt } = this;
    const now = (this.heardAt = parts.clock.now());
    if (heardAt !== undefined && (wasMissing || parts.link.state === 'down')) {
      this.graceEndsAt = now + GRACE_MS;
      if (parts.link.state === 'up' && now - heardAt < PRESENCE_MS - BEAT_MS) {
        const message = 'Redis has been emptied, so the counts of cluster rules start again.';
        parts.engine.reporter.notify({ type: 'warning', message });
      }
    }
    parts.instances = now < this.graceEndsAt ? Math.max(count, parts.instances) : count;
  }
}
