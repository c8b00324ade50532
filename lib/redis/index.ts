export type { RedisClient, UrlOrClient } from './connection.js';
export { redisSource, type RedisSourceOptions } from './redis-source.js';
export { redisStore, type RedisStore } from './redis-store.js';
export type { RedisStoreOptions } from './options.js';
