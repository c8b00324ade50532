import { inspect } from 'node:util';
import { Cluster, Redis } from 'ioredis';
import { redisSource } from 'nestjs-sentinel/redis';
import { LOOPBACK, RedisServer } from '../support/redis-server.js';
import { afterTest, eventually, flow, flowJson, following } from './support.js';

const KEY = 'sentinel:rules';
/** So that only a message or a reconnect can bring a change. */
const NO_POLLING = { intervalMs: 600_000 };

async function redisHolding(value?: string) {
  const redis = await RedisServer.start();
  afterTest(() => redis.stop());
  if (value !== undefined) await redis.call('set', KEY, value);
  return redis;
}

describe('redisSource', () => {
  it('follows Java’s convention: a bare list in a key, and each new one on a channel', async () => {
    const redis = await redisHolding();
    const list = (a: number) => JSON.stringify(flow({ a }).flow);
    await redis.call('set', 'flow-rules', list(1));
    const options = { key: 'flow-rules', channel: 'flow-news', kind: 'flow', ...NO_POLLING } as const;
    const { limits, faults } = await following(redisSource(redis.url, options));
    expect(limits()).toEqual({ a: 1 });
    await redis.call('set', 'flow-rules', list(2));
    await redis.call('publish', 'flow-news', list(2));
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
    expect(faults).toEqual([]);
  });

  it('starts without its key, says so once, and sees a key that is only set', async () => {
    const redis = await redisHolding();
    const { limits, faults } = await following(redisSource(redis.url, { intervalMs: 20 }));
    for (const a of [1, 2]) {
      await redis.call('set', KEY, flowJson({ a }));
      await eventually(() => expect(limits()).toEqual({ a }));
    }
    expect(faults).toEqual(['the key is missing or empty']);
  });

  it('does not let an unchanged key undo a later message, until an empty message asks for the key', async () => {
    const redis = await redisHolding(flowJson({ a: 1 }));
    const { limits } = await following(redisSource(redis.url, { intervalMs: 5 }));
    const reads = async () =>
      Number(/getrange:calls=(\d+)/.exec(await redis.call('info', 'commandstats'))![1]);
    const readsAgain = async () => {
      const before = await reads();
      await eventually(async () => expect(await reads()).toBeGreaterThan(before + 2));
    };
    await readsAgain();
    await redis.call('publish', KEY, flowJson({ a: 2 }));
    await readsAgain();
    expect(limits()).toEqual({ a: 2 });
    await redis.call('publish', KEY, '');
    await eventually(() => expect(limits()).toEqual({ a: 1 }));
  });

  it('reads and subscribes again after a reconnect', async () => {
    const redis = await redisHolding(flowJson({ a: 1 }));
    const { limits } = await following(redisSource(redis.url, NO_POLLING));
    await redis.call('set', KEY, flowJson({ a: 2 }));
    await redis.call('client', 'kill', 'type', 'pubsub');
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
    expect(await redis.call('pubsub', 'numsub', KEY)).toEqual([KEY, 1]);
  });

  it.each([
    ['dead', 'kill', 'restart', /ECONNREFUSED/],
    ['frozen', 'freeze', 'thaw', /no whole reply/],
  ] as const)('keeps its rules while Redis is %s, and returns', async (_state, fail, mend, cause) => {
    const redis = await redisHolding(flowJson({ a: 1 }));
    const { limits, faults, notices } = await following(
      redisSource(redis.url, { intervalMs: 50, timeoutMs: 1500 }),
    );
    await redis[fail]();
    await eventually(() => expect(faults.at(-1)).toMatch(cause));
    expect(limits()).toEqual({ a: 1 });
    await redis[mend]();
    await redis.call('set', KEY, flowJson({ a: 2 }));
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
    expect(notices.findLast(({ type }) => type !== 'rules').type).toBe('recovery');
  });

  it('keeps its rules when the value is too large or half-written', async () => {
    const redis = await redisHolding(flowJson({ a: 1 }));
    const { limits, faults } = await following(redisSource(redis.url, NO_POLLING));
    await redis.call('publish', KEY, '{"flow":[');
    await eventually(() => expect(faults.at(-1)).toMatch(/not valid JSON/));
    await redis.call('setrange', KEY, 6e6, ' ');
    await redis.call('publish', KEY, '');
    await eventually(() => expect(faults.at(-1)).toMatch(/5 MB/));
    expect(limits()).toEqual({ a: 1 });
  });

  it('reports a wrong password without quoting it', async () => {
    const redis = await RedisServer.start('--requirepass', 'right');
    afterTest(() => redis.stop());
    const { faults, notices } = await following(redisSource(redis.url.replace('//', '//:s3cret@')));
    expect(faults).toEqual([expect.stringMatching(/WRONGPASS/)]);
    expect(inspect(notices, { depth: 9 })).not.toContain('s3cret');
  });

  it('leaves the owner’s client usable, and closes its own connections', async () => {
    const redis = await redisHolding(flowJson({ a: 1 }));
    const client = new Redis(redis.url, { enableOfflineQueue: false });
    afterTest(() => client.disconnect());
    const { limits, stop } = await following(redisSource(client));
    expect(limits()).toEqual({ a: 1 });
    stop();
    await eventually(async () => expect(await client.info('clients')).toContain('connected_clients:1\r'));
  });

  it('works on Redis Cluster', async () => {
    const nodes = await RedisServer.startCluster();
    for (const node of nodes) afterTest(() => node.stop());
    const client = new Cluster([{ host: LOOPBACK, port: nodes[0]!.port }]);
    afterTest(() => client.disconnect());
    await client.set(KEY, flowJson({ a: 1 }));
    const { limits } = await following(redisSource(client, NO_POLLING));
    expect(limits()).toEqual({ a: 1 });
    await client.set(KEY, flowJson({ a: 2 }));
    await client.publish(KEY, flowJson({ a: 2 }));
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
  });
});
