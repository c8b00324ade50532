import { randomBytes } from 'node:crypto';

const { PORT, REDIS_URL, RULES_FILE, CONSOLE_TOKEN, TRAFFIC } = process.env;

export const settings = {
  port: Number(PORT || 3000),
  /** With Redis, the `clusterMode` limits and the console's edits are shared by all instances. */
  redisUrl: REDIS_URL || undefined,
  clusterMode: Boolean(REDIS_URL),
  rulesFile: RULES_FILE || 'sample/rules.yaml',
  consoleToken: CONSOLE_TOKEN || randomBytes(12).toString('hex'),
  sendsTraffic: TRAFFIC === '1',
};
