export type { RedisClient, UrlOrClient } from './connection.js';
export { redisSource, type RedisSourceOptions } from './redis-source.js';
