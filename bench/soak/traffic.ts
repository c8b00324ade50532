import { setTimeout as sleep } from 'node:timers/promises';
import { Pool } from 'undici';
import { closedLoop, type Request } from '../support/index.js';

const SHOPPERS = 50;
const PAUSE_MS = 50;
/** One request in this many is given up by its client after a few ms. */
const IMPATIENT = 23;
const PATIENCE_MS = 10_000;
/** A failed login is kept for 15 minutes, so new accounts without end would rightly grow the heap up to `maxKeys`. */
const ACCOUNTS = 2000;

const as = (plan: string) => ({ authorization: `Bearer ${plan}` });
const post = (path: string, body: object = {}): Request => ({
  method: 'POST',
  path,
  headers: { 'content-type': 'application/json' },
  body: JSON.stringify(body),
});

const visits: ((serial: number) => Request)[] = [
  () => ({ path: '/products', headers: as('free') }),
  () => ({ path: '/products', headers: as('pro') }),
  () => ({ path: '/products/kettle' }),
  () => ({ path: '/products/console/stock' }),
  (serial) => ({ path: `/products/never-seen-${serial}/stock` }),
  (serial) => post('/login', { email: `user-${serial % ACCOUNTS}@shop.example`, password: 'wrong' }),
  () => post('/login', { email: 'pro@shop.example', password: 'secret' }),
  // The card processor is down for 10 seconds in every 30.
  () => post('/orders', { card: Date.now() % 30_000 < 10_000 ? 'broken' : 'good' }),
  () => post('/reservations'),
  () => post('/coupons'),
  (serial) => ({ path: '/reports/sales', headers: as(serial % 2 === 0 ? 'staff' : 'free') }),
  () => ({ path: '/reports/trending' }),
  () => ({ path: '/health' }),
];

/** Shops on every route of one instance, and counts how the requests end: by status, or in another way. */
export async function shop(port: number, ms: number, endings: Map<string, number>): Promise<void> {
  const pool = new Pool(`http://127.0.0.1:${port}`, {
    headersTimeout: PATIENCE_MS,
    bodyTimeout: PATIENCE_MS,
  });
  await closedLoop(SHOPPERS, { ms }, async (index) => {
    const visit = visits[index % visits.length]!(Math.floor(index / visits.length));
    const signal = index % IMPATIENT === 0 ? AbortSignal.timeout(index % 50) : undefined;
    let ending: string;
    try {
      const { statusCode, body } = await pool.request({ method: 'GET', ...visit, signal });
      await body.text();
      ending = String(statusCode);
    } catch (error) {
      ending = signal?.aborted ? 'client left' : `${visit.path}: ${error}`;
    }
    endings.set(ending, (endings.get(ending) ?? 0) + 1);
    await sleep(PAUSE_MS);
  });
  await pool.destroy();
}
