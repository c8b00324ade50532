import type { Visit } from './shopper.js';

export interface Scene {
  readonly title: string;
  readonly resource: string;
  readonly visit: Visit;
  /** When each request is sent, in ms from the start. */
  readonly sendAtMs: readonly number[];
}

const steadily = (perSecond: number, seconds: number): number[] =>
  Array.from({ length: perSecond * seconds }, (_, i) => (i * 1000) / perSecond);

const atOnce = (calls: number, atMs: number): number[] => new Array<number>(calls).fill(atMs);

export const SCENE_SECONDS = 8;

export const SCENES: readonly Scene[] = [
  {
    title: 'Fail fast: 20 a second',
    resource: 'GET /products',
    visit: { method: 'GET', path: '/products' },
    sendAtMs: steadily(40, SCENE_SECONDS),
  },
  {
    title: 'Warm-up: from 10 to 30 a second',
    resource: 'GET /products/:id',
    visit: { method: 'GET', path: '/products/console' },
    sendAtMs: steadily(40, SCENE_SECONDS),
  },
  {
    title: 'Queue: two bursts leave 100 ms apart, waiting 2 s at most',
    resource: 'POST /orders',
    visit: { method: 'POST', path: '/orders' },
    sendAtMs: [...atOnce(30, 0), ...atOnce(15, 4000)],
  },
  {
    title: 'Warm-up with a queue: from 5 to 15 a second',
    resource: 'POST /reservations',
    visit: { method: 'POST', path: '/reservations' },
    sendAtMs: steadily(20, SCENE_SECONDS),
  },
  {
    title: 'Token bucket: 25 at first, then 5 a second',
    resource: 'POST /coupons',
    visit: { method: 'POST', path: '/coupons' },
    sendAtMs: steadily(30, SCENE_SECONDS),
  },
  {
    title: 'Concurrency: two 400 ms reports at a time',
    resource: 'GET /reports/sales',
    visit: { method: 'GET', path: '/reports/sales', token: 'staff' },
    sendAtMs: steadily(10, SCENE_SECONDS),
  },
];
