import { visit, type Visit } from './shopper.js';

const TICK_MS = 100;
const STOP_AFTER_MS = 30 * 60_000;

const oneOf = <Item>(...items: Item[]): Item => items[Math.floor(Math.random() * items.length)]!;
const anyProduct = (): string => oneOf('console', 'console', 'console', 'headphones', 'kettle');
const anyShopper = (): string => oneOf('free', 'free', 'pro');
/** The card processor is down for a few seconds in each minute, so that the breaker has something to do. */
const card = (): string => (new Date().getSeconds() < 8 ? 'broken' : 'good');

const HABITS: readonly [perSecond: number, next: () => Visit][] = [
  [12, () => ({ method: 'GET', path: '/products', token: anyShopper() })],
  [20, () => ({ method: 'GET', path: `/products/${anyProduct()}`, token: anyShopper() })],
  [10, () => ({ method: 'GET', path: `/products/${anyProduct()}/stock`, token: anyShopper() })],
  [7, () => ({ method: 'POST', path: '/orders', token: anyShopper(), body: { card: card() } })],
  [4, () => ({ method: 'POST', path: '/coupons', token: anyShopper() })],
  [2, () => ({ method: 'GET', path: '/reports/sales', token: oneOf('staff', 'staff', 'pro') })],
];

/** Sends the shop about 55 requests a second, in slow waves, for half an hour: something to watch in the console. */
export function sendGentleTraffic(shopUrl: string): void {
  const timer = setInterval(() => {
    const wave = 1 + 0.7 * Math.sin(Date.now() / 6000);
    for (const [perSecond, next] of HABITS) {
      const calls = Math.floor((perSecond * wave * TICK_MS) / 1000 + Math.random());
      for (let i = 0; i < calls; i++) visit(shopUrl, next()).catch(() => clearInterval(timer));
    }
  }, TICK_MS).unref();
  setTimeout(() => clearInterval(timer), STOP_AFTER_MS).unref();
}
