import type { Cluster, Redis } from 'ioredis';
import { Observable, type Subscriber } from 'rxjs';
import { z } from 'zod';
import { asError, reasonOf, type RuleSource, type SourceOptions } from '../sources/rule-source.js';
import { decodeText, MAX_BYTES } from '../sources/rule-text.js';
import { checkOptions, commonOptions, milliseconds } from '../sources/source-options.js';
import { textSource } from '../sources/text-source.js';
import { within } from '../sources/within.js';
import { connectionTo, withoutArguments, type RedisClient, type UrlOrClient } from './connection.js';

export interface RedisSourceOptions extends SourceOptions {
  /** The string key that holds the rules. Default `sentinel:rules`. */
  readonly key?: string;
  /** Where writers publish the new rules. Default: the key's name. */
  readonly channel?: string;
  /** How often the key is read in any case, for a writer that does not publish. Default 5000. */
  readonly intervalMs?: number;
  /** The time allowed for a read. Default 2500. */
  readonly timeoutMs?: number;
}

type Settings = Required<Omit<RedisSourceOptions, keyof SourceOptions>>;

const RETRY_MS = 500;
const name = z.string('must be text').min(1, 'must not be blank').optional();
const redisOptions = {
  ...commonOptions,
  key: name,
  channel: name,
  intervalMs: milliseconds.optional(),
  timeoutMs: milliseconds.optional(),
};

/** Rules from a Redis key and its channel, as Java Sentinel keeps them. It opens connections of its own. */
export function redisSource(urlOrClient: UrlOrClient, options: RedisSourceOptions = {}): RuleSource {
  checkOptions('redisSource', redisOptions, options);
  const { client } = connectionTo(urlOrClient, 'redisSource');
  const { key = 'sentinel:rules', channel = key, intervalMs = 5000, timeoutMs = 2500 } = options;
  const texts = new Observable<string | Error>((subscriber) => {
    const watch = new KeyWatch(client, { key, channel, intervalMs, timeoutMs }, subscriber);
    return () => watch.stop();
  });
  return textSource(texts, { ...options, name: options.name ?? `Redis key ${key}` });
}

/** Subscribes first and reads second, at the start and after each reconnect, so that no update falls in between. */
class KeyWatch {
  private readonly listener: RedisClient;
  private readonly reader: RedisClient;
  /** The key's value when it was last read. Unless that changes, it does not undo a message that came later. */
  private stored: Buffer | undefined;
  private linkError: Error | undefined;
  private nextRead: NodeJS.Timeout | undefined;
  private reading = false;
  private readAgain = false;

  constructor(
    template: RedisClient,
    private readonly settings: Settings,
    private readonly texts: Subscriber<string | Error>,
  ) {
    this.listener = this.connectLike(template);
    this.reader = this.connectLike(template);
    this.listener.on('messageBuffer', (_channel: Buffer, message: Buffer) => {
      if (message.length > 0) this.emit(message);
      else this.stored = undefined;
      void this.read();
    });
    void this.read();
  }

  stop(): void {
    clearTimeout(this.nextRead);
    this.listener.disconnect();
    this.reader.disconnect();
  }

  private connectLike(template: RedisClient): RedisClient {
    const options = { lazyConnect: true, enableOfflineQueue: true };
    const client = template.isCluster
      ? (template as Cluster).duplicate([], options)
      : (template as Redis).duplicate({
          ...options,
          // `read` subscribes again. The client's own attempt has nobody to catch its failure.
          autoResubscribe: false,
          maxRetriesPerRequest: 0,
          retryStrategy: () => RETRY_MS,
          disconnectTimeout: 0,
        });
    client.on('error', (error: Error) => (this.linkError = error));
    client.on('ready', () => {
      this.linkError = this.stored = undefined;
      void this.read();
    });
    return client;
  }

  private async read(): Promise<void> {
    this.readAgain = this.reading;
    if (this.reading || this.texts.closed) return;
    this.reading = true;
    clearTimeout(this.nextRead);
    const value = await within(this.settings.timeoutMs, this.fetch(), () => this.reconnect()).catch(asError);
    this.reading = false;
    if (this.texts.closed) return;

    const found = Buffer.isBuffer(value) && value.length > 0;
    if (!found) this.texts.next(this.faultFor(value));
    else if (!this.stored?.equals(value)) this.emit(value);
    this.stored = found ? value : undefined;
    const waitMs = this.readAgain ? 0 : found ? this.settings.intervalMs : RETRY_MS;
    this.nextRead = setTimeout(() => void this.read(), waitMs).unref();
  }

  private async fetch(): Promise<Buffer> {
    // Subscribing twice does no harm, and shows that the link is alive.
    await this.listener.subscribe(this.settings.channel);
    // One byte past the limit is enough to refuse a value of any size.
    return this.reader.getrangeBuffer(this.settings.key, 0, MAX_BYTES);
  }

  /** A link that has died without a word would otherwise stay open for many minutes. */
  private reconnect(): void {
    if (this.texts.closed) return;
    for (const client of [this.listener, this.reader]) if (client.status === 'ready') client.disconnect(true);
  }

  private faultFor(value: Buffer | Error): Error {
    if (Buffer.isBuffer(value)) return new Error('the key is missing or empty');
    // A new error, as the client's own can hold the AUTH command with its password.
    const cause = this.linkError ?? value;
    const isLinkLost = cause.name === 'MaxRetriesPerRequestError';
    return new Error(
      `cannot be read: ${isLinkLost ? 'the connection was lost' : withoutArguments(reasonOf(cause))}`,
    );
  }

  private emit(bytes: Buffer): void {
    try {
      this.texts.next(decodeText(bytes));
    } catch (error) {
      this.texts.next(asError(error));
    }
  }
}
