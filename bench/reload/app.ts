import { mkdtempSync, renameSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import type { INestApplicationContext } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { dump } from 'js-yaml';
import { fileSource, Sentinel, SentinelModule } from 'nestjs-sentinel';
import { filter, firstValueFrom } from 'rxjs';

const folder = mkdtempSync(join(tmpdir(), 'sentinel-reload-'));
let app: INestApplicationContext;
let save: (count: number) => void;
let ruleCount: number;
let version = 1;

export async function start(format: 'json' | 'yaml', rules: number): Promise<void> {
  const path = join(folder, `rules.${format}`);
  ruleCount = rules;
  save = (count) => {
    const flow = Array.from({ length: rules }, (_, i) => ({
      resource: `GET /api/v1/things-${i}/:id`,
      count,
      controlBehavior: 'queue',
      maxQueueingTimeMs: 200,
    }));
    writeFileSync(`${path}.new`, format === 'json' ? JSON.stringify({ flow }, undefined, 2) : dump({ flow }));
    renameSync(`${path}.new`, path);
  };
  save(version);
  const module = SentinelModule.forRoot({ sources: [fileSource(path)] });
  app = await NestFactory.createApplicationContext(module, { logger: false });
}

/** The longest gap between the ticks of a 1 ms timer, while a saved change comes into force. */
export async function reload(): Promise<{ holdMs: number; delayMs: number }> {
  const sentinel = app.get(Sentinel);
  save(++version);
  const savedAt = performance.now();
  let [tickAt, holdMs] = [savedAt, 0];
  const tick = (): void => {
    const now = performance.now();
    holdMs = Math.max(holdMs, now - tickAt);
    tickAt = now;
  };
  const ticker = setInterval(tick, 1);
  await firstValueFrom(sentinel.notices.pipe(filter(({ type }) => type === 'rules')));
  tick();
  clearInterval(ticker);

  const changed = sentinel.getRules().flow.filter(({ count }) => count === version).length;
  if (changed !== ruleCount) throw new Error(`${changed} of ${ruleCount} rules were reloaded`);
  return { holdMs, delayMs: tickAt - savedAt };
}

export async function stop(): Promise<void> {
  await app.close();
  rmSync(folder, { recursive: true });
}
