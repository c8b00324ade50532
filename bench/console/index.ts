import { randomUUID } from 'node:crypto';
import {
  allByName,
  byName,
  Child,
  figure,
  interleave,
  keptAwake,
  LoadGenerator,
  median,
  note,
  over,
  section,
  sized,
  table,
  verdict,
} from '../support/index.js';

const PATHS = Array.from({ length: 200 }, (_, i) => `/things/${i}`);
const PLANS = ['free', 'pro', 'enterprise'];
const NAMES = ['plain', 'watched'] as const;
const token = randomUUID();

async function measurePair() {
  const apps = await allByName(NAMES, async (label) => {
    const child = new Child<typeof import('./server.js')>(new URL('./server.js', import.meta.url), { label });
    const port = await child.call('start', PATHS, label === 'watched' ? token : undefined);
    return { child, shoppers: new LoadGenerator(port), operator: new LoadGenerator(port, 4) };
  });
  const { watched } = apps;

  const read = async (path: string) => {
    const status = await watched.operator.send({ path, headers: { authorization: `Bearer ${token}` } });
    if (status !== 200) throw new Error(`${path} answered ${status}`);
  };
  const scrape = () => read('/metrics');
  /** What the first view asks for. It asks for `callers` only every other second. */
  const refreshPage = () => {
    const addresses = ['status', 'resources', 'callers', `traffic?from=${Date.now() - 5000}`];
    return Promise.all(addresses.map((address) => read(`/sentinel/api/${address}`)));
  };
  const request = (i: number) => ({
    path: PATHS[i % PATHS.length]!,
    headers: { 'x-plan': PLANS[i % PLANS.length]! },
  });

  // A page that has been open for a while has warmed its code too.
  for (const name of NAMES) await apps[name].shoppers.run({ request, ms: 3000 });
  for (let i = 0; i < 30; i++) await Promise.all([refreshPage(), scrape()]);

  const rounds = await interleave(NAMES, { rounds: 3 }, async (name) => {
    const { child, shoppers } = apps[name];
    const before = await child.cpuMicros();
    const watching = name === 'watched' ? [refreshPage(), scrape()] : [];
    const [calls] = await Promise.all([keptAwake(shoppers.run({ request, ms: 1000 })), ...watching]);
    return { cpuMicros: (await child.cpuMicros()) - before, calls };
  });
  const perCall = byName(NAMES, (name) => rounds[name].map(({ cpuMicros, calls }) => cpuMicros / calls));
  const busy = rounds.watched.map(({ cpuMicros }) => cpuMicros / 10_000);
  const alone = await interleave(['page', 'scrape'], { rounds: 15 }, async (part) => {
    return (await watched.child.cpuDuring(part === 'page' ? refreshPage : scrape)) / 1000;
  });

  for (const { child, shoppers, operator } of Object.values(apps)) {
    await Promise.all([shoppers.close(), operator.close()]);
    await child.stop();
  }
  return { ...perCall, ...alone, busy };
}

await section('An open console and a scrape every second', async () => {
  // Two identical processes can differ by more than what is being measured, so one pair is not enough.
  const pairs: Awaited<ReturnType<typeof measurePair>>[] = [];
  while (pairs.length < sized(7, 1)) pairs.push(await measurePair());
  const { plain, watched, busy, page, scrape } = byName(
    ['plain', 'watched', 'busy', 'page', 'scrape'] as const,
    (field) => pairs.map((pair) => median(pair[field])),
  );

  const share = over(plain, watched).map((ratio) => 100 * (1 - ratio));
  table(
    ['Sentinel alone, µs a request', 'Watched, µs a request', 'Share of CPU, %', 'Target'],
    [[figure(plain), figure(watched), figure(share), verdict(share, { atMost: 3 }, '%')]],
  );
  note(
    `The watched app used ${figure(busy)}% of a core. ` +
      `Timed alone, a refresh of the page takes ${figure(page)} ms of CPU and a scrape ${figure(scrape)} ms.`,
  );
});
