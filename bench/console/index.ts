import {
  byName,
  figure,
  interleave,
  median,
  over,
  section,
  sized,
  table,
  verdict,
  type Samples,
} from '../support/index.js';
import type { Platform } from '../support/nest-app.js';
import { startApp, type App } from './app.js';
import { loadInSlots } from './slots.js';

/**
 * Two processes that run the same code differ by several percent, so it takes many to tell one kind from the other.
 * On Express a full collection comes about once a second, and which slots they fall in takes more cycles to even out.
 */
const SIZES: Record<Platform, { groups: number; cycles: number }> = {
  Express: { groups: 4, cycles: 4 },
  Fastify: { groups: 12, cycles: 1 },
};
const PAIRS_IN_A_GROUP = 5;
const KINDS = ['with', 'without'] as const;

/** The apps take turns, so that enough seconds pass for V8 to compile what runs once a second. */
async function warmUp(apps: readonly App[]): Promise<void> {
  for (let round = 0; round < 60; round++) {
    for (const { child, look, visit, load } of apps) {
      await child.call('observe', round % 2 === 0);
      await Promise.all([look(), visit(), load({ count: 750 })]);
    }
  }
}

async function measure(app: App, cycles: number) {
  const slots = await loadInSlots(app, cycles);
  const alone = await interleave(['page', 'scrape'], { rounds: 9 }, async (part) =>
    app.watchers ? (await app.child.cpuDuring(app[part])) / 1000 : NaN,
  );
  await app.stop();
  return { ...slots, page: median(alone.page), scrape: median(alone.scrape) };
}

async function measurePairs(platform: Platform) {
  const { groups, cycles } = SIZES[platform];
  const results = byName(KINDS, (): Awaited<ReturnType<typeof measure>>[] => []);
  for (let group = 0; group < sized(groups, 1); group++) {
    const rounds = sized(PAIRS_IN_A_GROUP, 2);
    const apps = await interleave(KINDS, { rounds, warmUps: 0 }, (kind) =>
      startApp(platform, kind === 'with'),
    );
    await warmUp(apps.with.flatMap((app, i) => [app, apps.without[i]!]));
    await interleave(KINDS, { rounds, warmUps: 0 }, async (kind) =>
      results[kind].push(await measure(apps[kind].pop()!, cycles)),
    );
  }
  return results;
}

/** The percentage of `watched` that is over `base`. It is a mean, as a median would leave out rare costs. */
function share(base: Samples, watched: Samples): { mean: number; text: string } {
  const shares = over(base, watched).map((ratio) => 100 * (1 - ratio));
  const { length } = shares;
  const mean = shares.reduce((sum, each) => sum + each) / length;
  const error = Math.hypot(...shares.map((each) => each - mean)) / Math.sqrt(length * (length - 1));
  return { mean, text: `${figure(mean)}, s.e. ${figure(error)}` };
}

function judged({ mean, text }: ReturnType<typeof share>): string {
  return `${text} (${verdict(mean, { atMost: 3 }, '%')})`;
}

for (const platform of ['Express', 'Fastify'] as const) {
  await section(`An open console and a scrape every second, on ${platform}`, async () => {
    const apps = await measurePairs(platform);
    const { unwatched, recording, watched, busy, page, scrape } = byName(
      ['unwatched', 'recording', 'watched', 'busy', 'page', 'scrape'] as const,
      (field) => apps.with.map((app) => app[field]),
    );
    const plain = apps.without.map((app) => app.watched);
    table(
      ['Platform', platform],
      [
        ['An app without the modules, µs a request', figure(plain)],
        ['Unwatched, µs a request', figure(unwatched)],
        ['Watched, µs a request', figure(watched)],
        ['Share of CPU against the app without, %', judged(share(plain, watched))],
        ['Share of CPU against unwatched, %', judged(share(unwatched, watched))],
        ['Of that, the page, scrape and history', share(recording, watched).text],
        ['Load when watched, % of a core', figure(busy)],
        ['A refresh of the page alone, ms', figure(page)],
        ['A scrape alone, ms', figure(scrape)],
      ],
    );
  });
}
