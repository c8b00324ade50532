// Run by release.spec.ts in a process of its own, on the real clock. It must end by itself.
import { AsyncLocalStorage } from 'node:async_hooks';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { Injectable, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { SentinelModule, SentinelResource } from '../../lib/index.js';

class Work {
  async limited() {}
  async queued() {}
}
const decorate = (key: keyof Work, rule) => {
  const descriptor = Object.getOwnPropertyDescriptor(Work.prototype, key);
  SentinelResource({ flowRules: [{ durationInSec: 3600, ...rule }] })(Work.prototype, key, descriptor);
  Object.defineProperty(Work.prototype, key, descriptor);
};
decorate('limited', { count: 500 });
decorate('queued', { count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 7_200_000 });
Injectable()(Work);

class App {}
const rules = { system: [{ maxQueueDelayMs: 1000, highestCpuUsage: 1 }] };
Module({ imports: [SentinelModule.forRoot({ rules })], providers: [Work] })(App);

const app = await NestFactory.create(App, { logger: false });
await app.listen(0, '127.0.0.1');
const work = app.get(Work);

const storage = new AsyncLocalStorage<object>();
const stores: WeakRef<object>[] = [];
const callInStore = () => {
  const store = {};
  stores.push(new WeakRef(store));
  return storage.run(store, () => work.limited().catch(() => {}));
};
await Promise.all(Array.from({ length: 1000 }, callInStore));
const timers = process.getActiveResourcesInfo().filter((kind) => kind === 'Timeout').length;
await nextTurn();
globalThis.gc();
const storesKept = stores.filter((store) => store.deref()).length;

await work.queued();
const waiting = work.queued().catch(({ kind }) => kind);
await app.close();
console.log(JSON.stringify({ timers, storesKept, queued: await waiting }));
