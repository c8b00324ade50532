import { Redis } from 'ioredis';
import {
  byName,
  Child,
  figure,
  interleave,
  median,
  note,
  over,
  section,
  sized,
  table,
  verdict,
} from '../support/index.js';
import { RedisServer } from '../support/redis-server.js';
import type { Name, Scenario } from './contender.js';

const server = await RedisServer.start();
const admin = new Redis(server.url);

async function redisCpuMicros(): Promise<number> {
  const info = await admin.info('cpu');
  const seconds = (field: string) => Number(new RegExp(`^${field}:(.*)$`, 'm').exec(info)![1]);
  return (seconds('used_cpu_sys') + seconds('used_cpu_user')) * 1e6;
}

/** For each contender and round: decisions a second, and each side's CPU for one decision in µs. */
async function measure<Each extends Name>(names: readonly Each[], scenario: Scenario, rounds: number) {
  const module = new URL('./contender.js', import.meta.url);
  const children = byName(names, (label) => new Child<typeof import('./contender.js')>(module, { label }));
  for (const name of names) {
    await children[name].call('setUp', name, server.url, scenario);
    await children[name].call('warmUp');
  }
  const results = await interleave(names, { rounds, warmUps: 2 }, async (name) => {
    // The other contenders' keys must not expire on this one's time.
    if (scenario.spread === 'new keys') await admin.flushall();
    const before = await redisCpuMicros();
    const { decisions, seconds, cpuMicros } = await children[name].call('round', sized(400, 300));
    const redis = ((await redisCpuMicros()) - before) / decisions;
    return { rate: decisions / seconds, redis, node: cpuMicros / decisions };
  });
  for (const name of names) await children[name].stop();
  await admin.flushall();
  return byName(names, (name) =>
    byName(['rate', 'redis', 'node'] as const, (field) => results[name].map((each) => each[field])),
  );
}

await section('Shared limits, against rate-limiter-flexible', async () => {
  const cases: [string, Scenario, number?][] = [
    ['100 callers, one key', { callers: 100, spread: 'none' }, 8],
    ['100 callers, a key each', { callers: 100, spread: 'keys' }, 1.5],
    ['100 callers, a new key for each call', { callers: 100, spread: 'new keys' }, 1.5],
    ['100 callers, a resource each', { callers: 100, spread: 'resources' }],
    ['One caller', { callers: 1, spread: 'none' }, 0.9],
    ['One caller, on your own client', { callers: 1, spread: 'none', ownClient: true }],
  ];
  const [speeds, costs]: [string[][], string[][]] = [[], []];
  for (const [label, scenario, atLeast] of cases) {
    const { ours, peer, pipelined } = await measure(['ours', 'peer', 'pipelined'], scenario, sized(9, 3));
    const ratio = over(ours.rate, peer.rate);
    speeds.push([
      label,
      figure(ours.rate),
      figure(peer.rate),
      figure(ratio),
      atLeast ? verdict(ratio, { atLeast }) : '',
      figure(over(ours.rate, pipelined.rate)),
    ]);
    costs.push([
      label,
      ...[ours.redis, peer.redis, ours.node, peer.node].map(figure),
      figure(1e6 / median(ours.redis)),
    ]);
  }
  table(
    [
      'Traffic',
      'Ours (decisions/s)',
      'Peer (decisions/s)',
      'Ratio',
      'Target',
      'Ratio to the peer with auto-pipelining',
    ],
    speeds,
  );
  note(
    'CPU for one decision. The last column is how many of ours would keep one Redis core busy for a second.',
  );
  table(
    [
      'Traffic',
      'Redis, ours (µs)',
      'Redis, peer (µs)',
      'Node, ours (µs)',
      'Node, peer (µs)',
      'One Redis carries',
    ],
    costs,
  );
});

await section('Redis CPU for each kind of shared rule', async () => {
  const kinds: [string, object][] = [
    ['Fail fast', {}],
    ['Token bucket', { controlBehavior: 'token-bucket' }],
    ['Warm-up', { controlBehavior: 'warm-up' }],
    ['Queue', { controlBehavior: 'queue' }],
    ['Concurrency', { grade: 'concurrency' }],
  ];
  const rows: string[][] = [];
  for (const [label, rule] of kinds) {
    const row = [label];
    for (const callers of [1, 100]) {
      const { ours } = await measure(['ours'], { callers, spread: 'none', rule }, sized(3, 1));
      row.push(figure(ours.redis));
    }
    rows.push(row);
  }
  table(['Rule', 'One call in a batch (µs)', '100 calls in a batch (µs each)'], rows);
});

admin.disconnect();
await server.stop();
