import 'reflect-metadata';
import {
  allByName,
  Child,
  closedLoop,
  figure,
  minus,
  RULE_CASES,
  ruleCaseTable,
  section,
  table,
  timeCalls,
  timeServers,
  type Bounds,
} from '../support/index.js';
import { clients } from './clients.js';
import type { Mode } from './protection.js';
import type { Kind } from './provider-kinds.js';
import type { TransportName } from './server.js';

const CALLERS = 32;

async function start(transport: TransportName, mode: Mode) {
  const module = new URL('./server.js', import.meta.url);
  const child = new Child<typeof import('./server.js')>(module, { label: `${transport} ${mode}` });
  const client = await clients[transport](await child.call('serve', transport, mode));
  const call = async () => {
    if ((await client.echo('42')) !== '42') throw new Error(`A call over ${transport} failed`);
  };
  return {
    child,
    load: (bounds: Bounds) => closedLoop(CALLERS, bounds, call),
    async stop() {
      if (mode !== 'bare') await child.call('checkCounted');
      await client.close();
      await child.stop();
    },
  };
}

await section('Server CPU for a call on each transport', async () => {
  const rows: string[][] = [];
  for (const transport of Object.keys(clients) as TransportName[]) {
    const servers = await allByName(['bare', 'all', 'decorated'], (mode) => start(transport, mode));
    const { bare, all, decorated } = await timeServers(servers, {
      warmUpCalls: transport.startsWith('GraphQL') ? 10_000 : 20_000,
    });
    for (const server of Object.values(servers)) await server.stop();
    rows.push([transport, figure(bare), figure(minus(all, bare)), figure(minus(decorated, bare))]);
  }
  table(['Transport', 'Bare (µs)', 'Added, default mode (µs)', 'Added, decorated mode (µs)'], rows);
});

await section('A call to each kind of provider method', async () => {
  const kinds: Kind[] = ['sync', 'async', 'Observable', 'request-scoped'];
  const names = kinds.flatMap((kind) => [`${kind} bare`, `${kind} all`] as const);
  const ns = await timeCalls(new URL('./provider-kinds.js', import.meta.url), names);
  table(
    ['Method', 'Bare (ns)', 'Added (ns)'],
    kinds.map((kind) => [
      kind,
      figure(ns[`${kind} bare`]),
      figure(minus(ns[`${kind} all`], ns[`${kind} bare`])),
    ]),
  );
});

await section('Each rule, through a provider', async () => {
  const ns = await timeCalls(new URL('./provider-rules.js', import.meta.url), RULE_CASES, { roundMs: 30 });
  ruleCaseTable('An async call (ns)', ns);
});
