import { setTimeout as sleep } from 'node:timers/promises';
import { Cluster } from 'ioredis';
import { Cluster as Cluster5 } from 'ioredis5';
import { LOOPBACK, RedisServer } from '../support/redis-server.js';
import { burst, flushed, HOUR, isUp, until, useFleet } from './fleet.js';

const fleet = useFleet();
const NAMES = [
  'GET /products/{id}',
  '{}',
  '}{',
  '{a}b',
  ...Array.from({ length: 12 }, (_, i) => `resource-${i}`),
];
const everywhere = { resource: '*', durationInSec: HOUR };
const rules = {
  flow: [
    { ...everywhere, count: 3 },
    { ...everywhere, count: 300, controlBehavior: 'warm-up' },
    { resource: '*', count: 100, grade: 'concurrency' },
  ],
  paramFlow: [{ ...everywhere, paramIdx: 0, count: 50, countOnly: 'failures' }],
} as any;

let nodes: RedisServer[];
const clients: Cluster[] = [];

function clientOf(Client: any, { port } = nodes[0]!): Cluster {
  const seeds = [{ host: LOOPBACK, port }];
  const client = new Client(seeds, { redisOptions: { disconnectTimeout: 0 } }).on('error', () => undefined);
  clients.push(client);
  return client;
}

beforeAll(async () => {
  nodes = await RedisServer.startCluster(3);
});
afterEach(async () => {
  for (const client of clients.splice(0)) client.disconnect();
  for (const node of nodes) node.thaw();
  for (const node of nodes) await node.call('flushall');
});
afterAll(() => Promise.all(nodes.map((node) => node.stop())));

it.each([
  [6, Cluster],
  [5, Cluster5],
])(
  'decides each resource on one shard, and spreads resources over all, with ioredis %d',
  async (_major, Client) => {
    const instances = await fleet.start(2, rules, { to: clientOf(Client) });
    const passed = await Promise.all(NAMES.map((name) => burst(instances, 5, { args: ['{key}'] }, name)));
    await flushed(instances[0]!);
    expect(passed).toEqual(NAMES.map(() => 3));
    expect(instances.flatMap(({ notes }) => notes)).toEqual([]);
    for (const node of nodes) expect(await node.call('dbsize')).toBeGreaterThan(3);
  },
);

it.each<[string, (node: RedisServer, failing: boolean) => unknown]>([
  ['frozen', (node, failing) => (failing ? node.freeze() : node.thaw())],
  ['out of memory', (node, failing) => node.call('config', 'set', 'maxmemory', Number(failing))],
])('takes a shard that is %s for one outage, though the others answer', async (_name, set) => {
  const [a] = await fleet.start(1, { flow: [rules.flow[0]] }, { to: clientOf(Cluster), timeoutMs: 400 });
  const holdings = await Promise.all(nodes.map((node) => node.call('keys', '*instances')));
  const other = nodes[holdings.findIndex((keys) => keys.length === 0)]!;
  await set(other, true);
  expect(await Promise.all(NAMES.map((name) => burst(a!, 5, {}, name)))).toEqual(NAMES.map(() => 3));
  await sleep(1500);
  const notes = [...a!.notes];
  await set(other, false);
  expect(notes).toMatchObject([{ type: 'fault' }]);
  await until(() => isUp(a!));
});

it.each([
  [6, Cluster],
  [5, Cluster5],
])(
  'returns once a replica has replaced a shard that stays frozen, with ioredis %d',
  async (_major, Client) => {
    const [other, primary] = (await RedisServer.startCluster(2)) as [RedisServer, RedisServer];
    const replica = await primary.startReplica([other]);
    try {
      const [a] = await fleet.start(1, rules, { to: clientOf(Client, other), timeoutMs: 400 });
      primary.freeze();
      await Promise.all(NAMES.map((name) => burst(a!, 1, {}, name)));
      expect(isUp(a!)).toBe(false);
      await replica.call('cluster', 'failover', 'takeover');
      await until(() => isUp(a!));
      await Promise.all(NAMES.map((name) => burst(a!, 1, {}, `${name} again`)));
      expect(a!.notes).toMatchObject([{ type: 'fault' }, { type: 'recovery' }]);
    } finally {
      await Promise.all([other, primary, replica].map((node) => node.stop()));
    }
  },
  60_000,
);

it('works where hash slots stand behind one address', async () => {
  const [node] = await RedisServer.startCluster(1);
  try {
    const instances = await fleet.start(2, rules, { to: node!.url });
    expect(await Promise.all(NAMES.map((name) => burst(instances, 5, {}, name)))).toEqual(NAMES.map(() => 3));
    expect(instances.flatMap(({ notes }) => notes)).toEqual([]);
  } finally {
    await node!.stop();
  }
});
