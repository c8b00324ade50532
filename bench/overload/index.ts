import { Child, figure, note, quantile, section, sized, table, verdict } from '../support/index.js';
import { Client, DEADLINE_MS, type Route, type Tally } from './client.js';
import type { Protection } from './server.js';

const TARGET_MS = 150;
const CLIENTS = 32;
const OURS: Protection = { rule: { maxQueueDelayMs: TARGET_MS } };

const OTHERS: Record<string, Protection> = {
  none: {},
  'under-pressure, delay': { underPressure: { maxEventLoopDelay: TARGET_MS / 3, sampleInterval: 50 } },
  'under-pressure, utilisation': {
    underPressure: {
      maxEventLoopUtilization: 0.98,
      eventLoopUtilizationMode: 'interval',
      sampleInterval: 50,
    },
  },
};

const percent = (part: number, whole: number) => (100 * part) / whole;
const p99 = ({ latenciesMs }: Tally) => (latenciesMs.length > 0 ? figure(quantile(latenciesMs, 0.99)) : '');

/** Each measurement has a server of its own, so that it meets no backlog of another's. */
async function against<Result>(
  protection: Protection,
  route: Route,
  use: (client: Client) => Promise<Result>,
) {
  const server = new Child<typeof import('./server.js')>(new URL('./server.js', import.meta.url));
  const port = await server.call('start', protection);
  const warmUp = new Client(port, { ...route, path: '/warm-up' });
  const client = new Client(port, route);
  try {
    await warmUp.closedLoop(8, 1);
    await client.connect(CLIENTS);
    return await use(client);
  } finally {
    warmUp.close();
    client.close();
    await server.stop();
  }
}

async function measure(route: Route): Promise<void> {
  // A few clients fall into step, and leave the CPU idle while they all await.
  const capacity = await against({}, route, async (client) => {
    const few = await client.closedLoop(CLIENTS, 2);
    return Math.max(few.goodput, (await client.closedLoop(3 * CLIENTS, 3)).goodput);
  });
  const overload = (client: Client) => client.openLoop(3 * capacity, sized(6, 4));
  const row = (name: string, tally: Tally) => [
    name,
    figure(percent(tally.goodput, capacity)),
    figure(percent(tally.missed, tally.offered)),
    p99(tally),
  ];

  const { closed, light, overloaded } = await against(OURS, route, async (client) => ({
    closed: await client.closedLoop(CLIENTS, sized(2, 1)),
    light: await client.openLoop(0.7 * capacity, sized(2, 1)),
    overloaded: await overload(client),
  }));
  const targets = [
    verdict(percent(overloaded.goodput, capacity), { atLeast: 90 }, '%'),
    verdict(percent(overloaded.missed, overloaded.offered), { atMost: 1 }, '%'),
  ];
  const rows = [[...row('nestjs-sentinel', overloaded), targets.join('; ')]];
  for (const [name, protection] of sized(Object.entries(OTHERS), []))
    rows.push(row(name, await against(protection, route, overload)));
  table([`3 × ${figure(capacity)} requests a second`, 'Goodput, %', 'Missed, %', 'p99, ms', 'Targets'], rows);
  // To serve 90% of capacity out of 300% is to admit 30 requests in 100.
  const floor = await against({ admits: 30 }, route, (client) => client.closedLoop(6 * CLIENTS, 3));
  note(`Floor: a shedder that decides nothing gets ${figure(percent(floor.goodput, capacity))}%.`);

  const healthy = Object.entries({ '0.7 of capacity': light, [`${CLIENTS} closed-loop clients`]: closed });
  table(
    ['Healthy load', 'Refused, %', 'p99, ms', 'Target'],
    healthy.map(([name, tally]) => {
      const refused = percent(tally.refused, tally.offered);
      return [name, figure(refused), p99(tally), verdict(refused, { atMost: 0.5 }, '%')];
    }),
  );
}

note(
  `Overload: maxQueueDelayMs is ${TARGET_MS}. Goodput is the replies within ${DEADLINE_MS} ms, from the first ` +
    `moment of overload, as a share of the most that the unprotected app serves to ${CLIENTS} or ${3 * CLIENTS} closed-loop clients.`,
);
for (const handler of ['sync', 'mixed', 'async']) {
  for (const keepAlive of [true, false]) {
    const title = `Overload: ${handler} handler, ${keepAlive ? 'kept-alive' : 'new'} connections`;
    await section(title, () => measure({ path: `/${handler}`, keepAlive }));
  }
}
