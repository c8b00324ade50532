export type { RedisClient, UrlOrClient } from './connection.js';
