import { Redis, type Cluster } from 'ioredis';
import { definedScript, encodedScript, type BinaryScript } from './binary-script.js';

export type RedisClient = Redis | Cluster;

/** A `redis://` or `rediss://` URL, or an ioredis client that stays its owner's to close. */
export type UrlOrClient = string | RedisClient;

export interface Connection {
  /** One that was made from a URL connects at its first command, and reconnects for ever. */
  readonly client: RedisClient;
  /** Why a client that was made here last lost, or failed to make, its connection. */
  readonly lastError?: Error;
  binaryScript(name: string, lua: string): BinaryScript;
  /** Looks for the server afresh, as it may have vanished without a word or be a primary no longer. */
  rediscover(): void;
  /** Closes the client at once, if it was made here. */
  close(): void;
}

const RETRY_STEP_MS = 50;
const LONGEST_RETRY_MS = 500;

/** `user` is the public function that was given `urlOrClient`, for the error. */
export function connectionTo(urlOrClient: UrlOrClient, user: string): Connection {
  assertUrlOrClient(urlOrClient, user);
  if (typeof urlOrClient === 'string') return new OwnConnection(urlOrClient.trim());
  return {
    client: urlOrClient,
    binaryScript: (name, lua) => definedScript(urlOrClient, name, lua),
    rediscover: () => refreshSlots(urlOrClient),
    close: () => undefined,
  };
}

/** Redis quotes the arguments of a command that it does not know, which may be a password or callers' keys. */
export function withoutArguments(message: string): string {
  return message.replace(/, with args beginning with:.*/s, '');
}

/** Left alone, ioredis learns of a failover only from the old primary: by a redirect, or a closed connection. */
function refreshSlots(client: RedisClient): void {
  if (client.isCluster && client.status === 'ready') (client as Cluster).refreshSlotsCache();
}

export function assertUrlOrClient(value: unknown, user: string): void {
  // Not `instanceof`, as the client may come from another copy of ioredis.
  if (typeof (value as Partial<RedisClient> | undefined)?.defineCommand === 'function') return;
  if (typeof value === 'string' && /^\s*rediss?:\/\//.test(value) && URL.canParse(value)) return;
  // The value is not quoted, as it may hold a password.
  const given = typeof value === 'string' ? 'other text' : typeof value;
  throw new TypeError(`${user} needs a redis:// or rediss:// URL or an ioredis client, got ${given}`);
}

class OwnConnection implements Connection {
  readonly client: Redis;
  lastError: Error | undefined;

  constructor(url: string) {
    this.client = new Redis(url, {
      lazyConnect: true,
      retryStrategy: (attempt) => Math.min(attempt * RETRY_STEP_MS, LONGEST_RETRY_MS),
      // Commands fail when the connection does, instead of piling up to be sent later.
      maxRetriesPerRequest: 0,
      // A dead or frozen server must not hold the process open.
      disconnectTimeout: 0,
    });
    // With no listener ioredis prints each failed attempt. Its users report the fault, once.
    this.client.on('error', (error) => (this.lastError = error));
    this.client.on('ready', () => (this.lastError = undefined));
  }

  binaryScript(_name: string, lua: string): BinaryScript {
    return encodedScript(this.client, lua);
  }

  rediscover(): void {
    if (this.client.status === 'connect' || this.client.status === 'ready') this.client.disconnect(true);
  }

  close(): void {
    this.client.disconnect();
  }
}
