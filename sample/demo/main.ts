import { setTimeout as sleep } from 'node:timers/promises';
import { NestFactory } from '@nestjs/core';
import { Sentinel } from 'nestjs-sentinel';
import { ShopModule } from '../shop.module.js';
import { chart } from './chart.js';
import { SCENE_SECONDS, SCENES } from './scenes.js';
import { visit } from './shopper.js';

const app = await NestFactory.create(ShopModule, { logger: ['error'] });
await app.listen(0, '127.0.0.1');
const shopUrl = await app.getUrl();
await visit(shopUrl, { method: 'GET', path: '/health' });

// A client sees only when a reply ends. The engine can say when each call started.
const sentinel = app.get(Sentinel);
const starts: { resource: string; atMs: number }[] = [];
sentinel.observe({
  decided({ resource }, refusal) {
    if (!refusal) starts.push({ resource, atMs: sentinel.clock.now() });
  },
});

console.log(`Sending ${SCENE_SECONDS} seconds of HTTP traffic to the shop at ${shopUrl} ...\n`);
// Warm-up steps on whole seconds, so the bars begin on one too.
const fromMs = Math.ceil(sentinel.clock.now() / 1000) * 1000;
const send = SCENES.flatMap((scene) =>
  scene.sendAtMs.map((atMs) =>
    sleep(fromMs + atMs + 1 - sentinel.clock.now()).then(() => visit(shopUrl, scene.visit)),
  ),
);
await Promise.all(send);
await app.close();

for (const scene of SCENES) {
  const admitted = starts.filter(({ resource }) => resource === scene.resource);
  console.log(
    `${chart(
      scene,
      admitted.map(({ atMs }) => atMs - fromMs),
    )}\n`,
  );
}
console.log(
  '█ admitted  ░ offered and not admitted in that second. Each digit is the calls in 100 ms; # is 10 or more.',
);
