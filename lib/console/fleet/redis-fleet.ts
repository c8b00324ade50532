import { quote } from '../../core/rules/problems.js';
import type { RedisStore } from '../../redis/redis-store.js';
import { messageOf } from '../api-error.js';
import { UnreadableEdits, type EditStore } from '../edits/editor.js';
import { FORMAT_VERSION, NO_EDITS, readEdits, revisionOf, type Edits } from '../edits/edits.js';
import { Mailbox, type Member } from './mailbox.js';
import { within } from '../../sources/within.js';

/** An edit is announced at once. The poll catches a lost announcement, and a Redis that has lost its data. */
const POLL_MS = 500;
const REDIS_WITHIN_MS = 2000;
const GONE_AFTER_MS = 5000;

/** Signs the roll of instances and reads the edits. Signing may fail, as on a full Redis, without stopping the read. */
const POLL = `
local time = redis.call('TIME')
local now = time[1] * 1000 + math.floor(time[2] / 1000)
redis.pcall('ZADD', KEYS[2], now, ARGV[1])
redis.pcall('ZREMRANGEBYSCORE', KEYS[2], 0, now - ${GONE_AFTER_MS})
redis.pcall('PEXPIRE', KEYS[2], ${GONE_AFTER_MS})
local head = redis.call('HMGET', KEYS[1], 'version', 'revision')
local edits = head[2] ~= ARGV[2] and redis.call('HGET', KEYS[1], 'edits')
return { redis.call('ZRANGE', KEYS[2], 0, -1), redis.call('EXISTS', KEYS[1]), head[1], head[2], edits }`;

/** Finding the new revision in place means that this very write has been sent twice. */
const REPLACE = `
local head = redis.call('HMGET', KEYS[1], 'version', 'revision')
if head[2] == ARGV[3] then return 1 end
if (head[1] or ARGV[1]) ~= ARGV[1] or (head[2] or '') ~= ARGV[2] then return 0 end
redis.call('HSET', KEYS[1], 'version', ARGV[1], 'revision', ARGV[3], 'edits', ARGV[4])
return 1`;

type Field = string | null;
type Polled = [instances: string[], exists: number, version: Field, revision: Field, edits: Field];

/** The instances that share a Redis store: their edits, and a way to ask them what they see. */
export class RedisFleet implements EditStore {
  private readonly editsKey: string;
  private readonly rollKey: string;
  private readonly mailbox: Mailbox;
  private others: string[] = [];
  private isReachable = false;
  private isClosed = false;
  private nextPoll: NodeJS.Timeout | undefined;
  private unanswered: Promise<unknown> | undefined;

  constructor(
    private readonly store: RedisStore,
    private readonly member: Member,
  ) {
    const { client, prefix, instanceId } = store;
    this.editsKey = `${prefix}console:{edits}`;
    this.rollKey = `${this.editsKey}:instances`;
    this.mailbox = new Mailbox(client, `${prefix}console:to:`, instanceId, member);
  }

  /** How many instances there were when Redis last said. */
  get size(): number {
    return this.others.length + 1;
  }

  async start(): Promise<void> {
    this.mailbox.open();
    await this.poll();
  }

  async ask(question: unknown): Promise<unknown[]> {
    return this.isReachable ? this.mailbox.ask(this.others, question) : [];
  }

  async load(known: Edits): Promise<Edits> {
    const { instanceId } = this.store;
    const polled = await this.run(POLL, instanceId, revisionOf(known));
    const [instances, exists, version, revision, text] = polled as Polled;
    this.others = instances.filter((id) => id !== instanceId);
    if (!exists) return NO_EDITS;
    try {
      if (version !== FORMAT_VERSION)
        throw new Error(`they have format ${quote(version)}, not "${FORMAT_VERSION}"`);
      const edits = revision === revisionOf(known) ? known : readEdits(text ?? '');
      if (revisionOf(edits) !== revision) throw new Error('their revision is not that of their last change');
      return edits;
    } catch (cause) {
      const reason = messageOf(cause).replace(/\s+/g, ' ');
      throw new UnreadableEdits(
        `This release cannot read the edits in the Redis key ${quote(this.editsKey)}, and leaves them alone: ${reason}.`,
      );
    }
  }

  async replace(expected: Edits, next: Edits): Promise<boolean> {
    const values = [FORMAT_VERSION, revisionOf(expected), revisionOf(next), JSON.stringify(next)];
    const isSaved = (await this.run(REPLACE, ...values)) === 1;
    if (isSaved) this.mailbox.announceEdit(this.others);
    return isSaved;
  }

  async close(): Promise<void> {
    this.isClosed = true;
    clearTimeout(this.nextPoll);
    this.mailbox.close();
    if (!this.isReachable) return;
    const { client, instanceId } = this.store;
    // If this fails, the others stop counting this instance a few seconds later.
    await within(POLL_MS, client.zrem(this.rollKey, instanceId)).catch(() => undefined);
  }

  private async poll(): Promise<void> {
    await this.member.sync();
    if (!this.isClosed) this.nextPoll = setTimeout(() => void this.poll(), POLL_MS).unref();
  }

  /** Sends nothing while an earlier script is unanswered, so that none pile up for a frozen Redis. */
  private async run(script: string, ...values: string[]): Promise<unknown> {
    try {
      if (this.unanswered) await within(REDIS_WITHIN_MS, this.unanswered);
      const reply = this.store.client.eval(script, 2, this.editsKey, this.rollKey, ...values);
      const forget = (): void => (this.unanswered = undefined);
      this.unanswered = reply.then(forget, forget);
      const result = await within(REDIS_WITHIN_MS, reply);
      this.isReachable = true;
      return result;
    } catch (error) {
      this.isReachable = false;
      // ioredis words this in terms of its retry settings.
      throw this.store.client.status === 'ready'
        ? error
        : new Error('there is no connection', { cause: error });
    }
  }
}
