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

function clientOf(Client: any): Cluster {
  const seeds = [{ host: LOOPBACK, port: nodes[0]!.port }];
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

it('takes a frozen shard for one outage, though the others answer', async () => {
  const [a] = await fleet.start(1, rules, { to: clientOf(Cluster), timeoutMs: 400 });
  const holdings = await Promise.all(nodes.map((node) => node.call('keys', '*instances')));
  const other = nodes[holdings.findIndex((keys) => keys.length === 0)]!;
  other.freeze();
  expect(await Promise.all(NAMES.map((name) => burst(a!, 5, {}, name)))).toEqual(NAMES.map(() => 3));
  await sleep(1500);
  expect(a!.notes).toMatchObject([{ type: 'fault' }]);
  other.thaw();
  await until(() => isUp(a!));
});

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
