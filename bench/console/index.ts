import { randomUUID } from 'node:crypto';
import { setTimeout as pause } from 'node:timers/promises';
import {
  byName,
  Child,
  figure,
  interleave,
  keptAwake,
  LoadGenerator,
  median,
  over,
  section,
  sized,
  table,
  verdict,
} from '../support/index.js';
import type { Platform } from '../support/nest-app.js';

const PATHS = Array.from({ length: 200 }, (_, i) => `/things/${i}`);
/** V8 fits its code to requests that are all alike, and the first of any other kind undoes that. Real apps have seen some. */
const ODD_PATHS = ['/things/1?sort=name', '/nothing', '/pages/about', '/pages/terms'];
const PLANS = ['free', 'pro', 'enterprise'];
const token = randomUUID();

type Slot = 'watched' | 'unwatched' | 'unused';
const SLOT_MS = 200;
/**
 * Two seconds of slots, of which one second is watched. The console samples its history on each whole second, which
 * falls in the first slot and in the sixth. The sixth is left out, so that the watched second has one sample.
 */
const CYCLE: readonly Slot[] = [
  ...(['watched', 'watched', 'unwatched', 'watched', 'unwatched'] as const),
  ...(['unused', 'unwatched', 'watched', 'unwatched', 'watched'] as const),
];
const CYCLE_MS = CYCLE.length * SLOT_MS;
/** On Express a full collection comes about once a second. Which slots they fall in takes longer to even out. */
const CYCLES: Record<Platform, number> = { Express: 10, Fastify: 4 };

const request = (i: number) => ({
  path: PATHS[i % PATHS.length]!,
  headers: { 'x-plan': PLANS[i % PLANS.length]! },
});

async function startApp(platform: Platform, watchers: boolean) {
  const label = watchers ? 'watched' : 'plain';
  const child = new Child<typeof import('./server.js')>(new URL('./server.js', import.meta.url), { label });
  const port = await child.call('start', platform, PATHS, watchers ? token : undefined);
  const [shoppers, operator] = [new LoadGenerator(port), new LoadGenerator(port, 4)];

  const read = async (path: string) => {
    const status = await operator.send({ path, headers: { authorization: `Bearer ${token}` } });
    if (status !== 200) throw new Error(`${path} answered ${status}`);
  };
  const scrape = () => read('/metrics');
  /** What the first view asks for. It asks for `callers` only every other second. */
  const page = () => {
    const addresses = ['status', 'resources', 'callers', `traffic?from=${Date.now() - 5000}`];
    return Promise.all(addresses.map((address) => read(`/sentinel/api/${address}`)));
  };
  const look = async () => watchers && Promise.all([page(), scrape()]);
  const stop = () => Promise.all([shoppers.close(), operator.close()]).then(() => child.stop());

  // A page that has been open for a minute has warmed its code too.
  for (let i = 0; i < 60; i++) {
    await child.call('observe', i % 2 === 0);
    await Promise.all([
      look(),
      ...ODD_PATHS.map((path) => operator.send({ path })),
      shoppers.run({ request, count: 750 }),
    ]);
  }
  return { child, shoppers, page, scrape, look, stop };
}

/** Keeps an app under one unbroken load, and adds up its usage in each kind of slot. */
async function loadInSlots({ child, shoppers, look }: Awaited<ReturnType<typeof startApp>>, cycles: number) {
  const beginsAt = Math.ceil(Date.now() / 1000 + 0.3) * 1000 - SLOT_MS / 2;
  const load = keptAwake(shoppers.run({ request, ms: beginsAt - Date.now() + cycles * CYCLE_MS + SLOT_MS }));
  const totals = byName(CYCLE, () => ({ cpuMicros: 0, calls: 0 }));
  let last = { slot: 'unused' as Slot, cpuMicros: 0, calls: 0 };

  for (let i = 0; i <= cycles * CYCLE.length; i++) {
    const slot = CYCLE[i % CYCLE.length]!;
    await pause(beginsAt + i * SLOT_MS - Date.now());
    const usage = await child.call('observe', slot === 'watched');
    totals[last.slot].cpuMicros += usage.cpuMicros - last.cpuMicros;
    totals[last.slot].calls += usage.calls - last.calls;
    last = { slot, ...usage };
    if (i % CYCLE.length === 0) await look();
  }
  await load;
  const perCall = byName(CYCLE, (slot) => totals[slot].cpuMicros / totals[slot].calls);
  return { ...perCall, busy: totals.watched.cpuMicros / cycles / 10_000 };
}

async function measure(platform: Platform, watchers: boolean) {
  const app = await startApp(platform, watchers);
  const slots = await loadInSlots(app, sized(CYCLES[platform], 2));
  const alone = await interleave(['page', 'scrape'], { rounds: 15 }, async (part) =>
    watchers ? (await app.child.cpuDuring(app[part])) / 1000 : NaN,
  );
  await app.stop();
  return { ...slots, page: median(alone.page), scrape: median(alone.scrape) };
}

await section('An open console and a scrape every second', async () => {
  const columns: string[][] = [];
  for (const platform of ['Express', 'Fastify'] as const) {
    const apps = await interleave(['with', 'without'], { rounds: sized(13, 1), warmUps: 0 }, (name) =>
      measure(platform, name === 'with'),
    );
    const { unwatched, watched, busy, page, scrape } = byName(
      ['unwatched', 'watched', 'busy', 'page', 'scrape'] as const,
      (field) => apps.with.map((app) => app[field]),
    );
    const plain = apps.without.map((app) => app.watched);
    const shareOver = (base: number[]) => {
      const share = over(base, watched).map((ratio) => 100 * (1 - ratio));
      return `${figure(share)} (${verdict(share, { atMost: 3 }, '%')})`;
    };
    columns.push([
      platform,
      ...[plain, unwatched, watched].map(figure),
      ...[unwatched, plain].map(shareOver),
      ...[busy, page, scrape].map(figure),
    ]);
  }
  const labels = [
    'Platform',
    'An app without the modules, µs a request',
    'Unwatched, µs a request',
    'Watched, µs a request',
    'Share of CPU against unwatched, %',
    'Share of CPU against the app without, %',
    'Load when watched, % of a core',
    'A refresh of the page alone, ms',
    'A scrape alone, ms',
  ];
  const [header, ...body] = labels.map((label, i) => [label, ...columns.map((column) => column[i]!)]);
  table(header!, body);
});
