import {
  allByName,
  byName,
  figure,
  minus,
  note,
  RULE_CASES,
  ruleCaseTable,
  section,
  timeServers,
} from '../support/index.js';
import { againstPeers } from './against-peers.js';
import { startServer } from './running-server.js';

for (const nest of [12, 11] as const) {
  for (const platform of ['Fastify', 'Express'] as const) {
    await section(`Server CPU for a request: Nest ${nest}, ${platform}`, () => againstPeers(nest, platform));
  }
}

await section('Each rule, over HTTP', async () => {
  const names = ['bare', ...RULE_CASES] as const;
  const servers = await allByName(names, (name) =>
    startServer({ label: `HTTP ${name}` }, (child) =>
      name === 'bare'
        ? child.call('serveLimiter', 'Fastify', name)
        : child.call('serveRuleCase', 'Fastify', name),
    ),
  );
  const cpu = await timeServers(
    byName(names, (name) => servers[name].passing),
    { rounds: 7 },
  );
  for (const name of names) await servers[name].stop();

  note(`Default mode on Nest 12 and Fastify, where a bare request takes ${figure(cpu.bare)} µs.`);
  ruleCaseTable(
    'Added (µs)',
    byName(RULE_CASES, (name) => minus(cpu[name], cpu.bare)),
  );
});
