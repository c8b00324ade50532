import { randomUUID } from 'node:crypto';
import { Child, LoadGenerator, type Bounds } from '../support/index.js';
import type { Platform } from '../support/nest-app.js';

const PATHS = Array.from({ length: 200 }, (_, i) => `/things/${i}`);
const ODD_PATHS = ['/things/1?sort=name', '/nothing', '/pages/about', '/pages/terms'];
const PLANS = ['free', 'pro', 'enterprise'];
const token = randomUUID();
const headers = { authorization: `Bearer ${token}` };

const request = (i: number) => ({
  path: PATHS[i % PATHS.length]!,
  headers: { 'x-plan': PLANS[i % PLANS.length]! },
});

export type App = Awaited<ReturnType<typeof startApp>>;

/** An app in a process of its own, and its clients. With `watchers` it has the console and Prometheus. */
export async function startApp(platform: Platform, watchers: boolean) {
  const label = watchers ? 'watched' : 'plain';
  const child = new Child<typeof import('./server.js')>(new URL('./server.js', import.meta.url), { label });
  const port = await child.call('start', platform, PATHS, watchers ? token : undefined);
  const [shoppers, operator] = [new LoadGenerator(port), new LoadGenerator(port, 4)];

  const read = async (path: string) => {
    const status = await operator.send({ path, headers });
    if (status !== 200) throw new Error(`${path} answered ${status}`);
  };
  const scrape = () => read('/metrics');
  /** What the first view asks for. It asks for `callers` only every other second. */
  const page = () => {
    const addresses = ['status', 'resources', 'callers', `traffic?from=${Date.now() - 5000}`];
    return Promise.all(addresses.map((address) => read(`/sentinel/api/${address}`)));
  };
  const look = async () => watchers && Promise.all([page(), scrape()]);
  const load = (bounds: Bounds) => shoppers.run({ request, ...bounds });
  /** V8 fits its code to requests that are all alike, and the first of any other kind undoes that. Real apps have seen some. */
  const visit = async () => {
    const visitor = new LoadGenerator(port, 1);
    for (const path of ODD_PATHS) await visitor.send({ path, headers });
    await visitor.close();
  };
  const stop = () => Promise.all([shoppers.close(), operator.close()]).then(() => child.stop());
  return { watchers, child, page, scrape, look, load, visit, stop };
}
