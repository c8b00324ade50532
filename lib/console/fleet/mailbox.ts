import { z } from 'zod';
import type { RedisClient } from '../../redis/connection.js';
import { within } from '../../sources/within.js';

const ANSWER_WITHIN_MS = 1500;

const letterSchema = z.discriminatedUnion('type', [
  z.object({ type: z.literal('edited') }),
  z.object({ type: z.literal('question'), from: z.string(), id: z.number(), question: z.unknown() }),
  z.object({ type: z.literal('answer'), id: z.number(), answer: z.unknown() }),
]);

type Letter = z.output<typeof letterSchema>;

/** What an instance does for the others. */
export interface Member {
  answer(question: unknown): unknown;
  /** Catches up with the stored edits. Never rejects. */
  sync(): Promise<void>;
}

/** Carries questions and answers between instances, each of which listens on a channel of its own. */
export class Mailbox {
  private subscriber: RedisClient | undefined;
  private readonly awaited = new Map<number, (answer: unknown) => void>();
  private lastId = 0;

  constructor(
    private readonly client: RedisClient,
    private readonly channelPrefix: string,
    private readonly instanceId: string,
    private readonly member: Member,
  ) {}

  open(): void {
    const { client } = this;
    const subscriber =
      'nodes' in client
        ? client.duplicate()
        : client.duplicate({ autoResubscribe: false, disconnectTimeout: 0 });
    const subscribe = (): void =>
      void subscriber.subscribe(this.channelPrefix + this.instanceId).catch(ignore);
    subscriber.on('error', ignore);
    subscriber.on('ready', subscribe);
    subscriber.on('message', (_channel: string, text: string) => void this.receive(text).catch(ignore));
    // A lazy client connects at its first command.
    subscribe();
    this.subscriber = subscriber;
  }

  /** The answers that come in time. */
  async ask(instances: readonly string[], question: unknown): Promise<unknown[]> {
    const answers = await Promise.allSettled(instances.map((instance) => this.askOne(instance, question)));
    return answers.flatMap((answer) => (answer.status === 'fulfilled' ? [answer.value] : []));
  }

  announceEdit(instances: readonly string[]): void {
    for (const instance of instances) this.send(instance, { type: 'edited' }).catch(ignore);
  }

  close(): void {
    this.subscriber?.disconnect();
  }

  private askOne(instance: string, question: unknown): Promise<unknown> {
    const id = ++this.lastId;
    const answer = new Promise((resolve, reject) => {
      this.awaited.set(id, resolve);
      this.send(instance, { type: 'question', from: this.instanceId, id, question }).catch(reject);
    });
    return within(ANSWER_WITHIN_MS, answer).finally(() => this.awaited.delete(id));
  }

  private async receive(text: string): Promise<void> {
    const letter = letterSchema.parse(JSON.parse(text));
    if (letter.type === 'edited') await this.member.sync();
    else if (letter.type === 'answer') this.awaited.get(letter.id)?.(letter.answer);
    else
      await this.send(letter.from, {
        type: 'answer',
        id: letter.id,
        answer: this.member.answer(letter.question),
      });
  }

  private async send(instance: string, letter: Letter): Promise<void> {
    await this.client.publish(this.channelPrefix + instance, JSON.stringify(letter));
  }
}

/** A letter that is lost or not understood shows as a silent instance, and the poll reports a fault of Redis. */
function ignore(): void {}
