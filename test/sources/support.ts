import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Sentinel } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';
import { followSources, type RuleSource } from '../../lib/sources/index.js';

export const FIXTURES = join(__dirname, '../fixtures/rule-files');

const cleanUps: (() => unknown)[] = [];
afterEach(async () => {
  for (const cleanUp of cleanUps.splice(0).reverse()) await cleanUp();
});

export function afterTest(cleanUp: () => unknown) {
  cleanUps.push(cleanUp);
}

export function tempFolder() {
  const folder = mkdtempSync(join(tmpdir(), 'sentinel-sources-'));
  afterTest(() => rmSync(folder, { recursive: true, force: true }));
  return folder;
}

export function tempFile(name: string, content: string | Buffer) {
  const path = join(tempFolder(), name);
  writeFileSync(path, content);
  return path;
}

/** An engine that follows the sources, once they have given their first answers. */
export async function following(...sources: RuleSource[]) {
  const clock = new ManualClock();
  const sentinel = new Sentinel({ clock });
  const faults: string[] = [];
  const notices: any[] = [];
  sentinel.notices.subscribe((notice) => {
    notices.push(notice);
    if (notice.type === 'fault') faults.push(notice.message);
  });
  const { ready, stop } = followSources(sentinel, sources);
  afterTest(stop);
  await ready;
  return {
    sentinel,
    clock,
    faults,
    notices,
    stop,
    count: (type: string) => notices.filter((notice) => notice.type === type).length,
    limits: () =>
      Object.fromEntries(sentinel.getRules().flow.map(({ resource, count }) => [resource, count])),
    admitted: (resource: string, calls: number, options = {}) =>
      Array.from({ length: calls }, () => sentinel.enter(resource, options)).filter((each) => each.admitted)
        .length,
  };
}

export function flow(limits: Record<string, any>) {
  return { flow: Object.entries(limits).map(([resource, count]) => ({ resource, count })) };
}

export const flowJson = (limits: Record<string, any>) => JSON.stringify(flow(limits));

/** Waits until the assertions in `check` hold. */
export async function eventually(check: () => unknown) {
  for (let tries = 1; ; tries++) {
    try {
      return await check();
    } catch (error) {
      if (tries === 1000) throw error;
      await sleep(20);
    }
  }
}
