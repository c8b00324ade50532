import { Redis, type Cluster } from 'ioredis';

export type RedisClient = Redis | Cluster;

/** A `redis://` or `rediss://` URL, or an ioredis client that stays its owner's to close. */
export type UrlOrClient = string | RedisClient;

export interface Connection {
  /** One that was made from a URL connects at its first command, and reconnects for ever. */
  readonly client: RedisClient;
  /** Closes the client at once, if it was made here. */
  close(): void;
}

const RETRY_STEP_MS = 50;
const LONGEST_RETRY_MS = 500;

/** `user` is the public function that was given `urlOrClient`, for the error. */
export function connectionTo(urlOrClient: UrlOrClient, user: string): Connection {
  if (isClient(urlOrClient)) return { client: urlOrClient, close: () => undefined };
  const url = typeof urlOrClient === 'string' ? urlOrClient.trim() : '';
  if (!/^rediss?:\/\//.test(url) || !URL.canParse(url)) {
    // The value is not quoted, as it may hold a password.
    const given = typeof urlOrClient === 'string' ? 'other text' : typeof urlOrClient;
    throw new TypeError(`${user} needs a redis:// or rediss:// URL or an ioredis client, got ${given}`);
  }

  const client = new Redis(url, {
    lazyConnect: true,
    retryStrategy: (attempt) => Math.min(attempt * RETRY_STEP_MS, LONGEST_RETRY_MS),
    // Commands fail when the connection does, instead of piling up to be sent later.
    maxRetriesPerRequest: 0,
    // A dead or frozen server must not hold the process open.
    disconnectTimeout: 0,
  });
  // With no listener ioredis prints each failed attempt. Its users report the fault, once.
  client.on('error', () => undefined);
  return { client, close: () => client.disconnect() };
}

/** Not `instanceof`, as the client may come from another copy of ioredis. */
function isClient(value: unknown): value is RedisClient {
  return typeof (value as Partial<RedisClient> | undefined)?.defineCommand === 'function';
}
