import { writeFile } from 'node:fs/promises';
import { setTimeout as sleep } from 'node:timers/promises';
import type { RuleSet } from 'nestjs-sentinel/core';
import type { RedisServer } from '../support/index.js';

export interface Fleet {
  readonly ports: readonly number[];
  readonly redis: RedisServer;
  readonly rulesFile: string;
  readonly token: string;
}

/** Rules that differ at each step. Some come and go. */
export function rulesAt(step: number): string {
  const rules: RuleSet = {
    flow: [
      { resource: 'GET /products', count: 20 + (step % 30), clusterMode: true },
      { resource: 'GET /reports/trending', grade: 'concurrency', count: 1 + (step % 5), clusterMode: true },
      { resource: '*', count: 30, dryRun: true, enabled: step % 4 < 2 },
    ],
    paramFlow:
      step % 20 < 15
        ? [{ resource: 'GET /products/:id/stock', key: 'params.id', count: 3, clusterMode: true }]
        : [],
    system: [{ maxQueueDelayMs: 150 + (step % 2) }],
  };
  return JSON.stringify(rules);
}

/** Once a second, does what people and machines do to a running fleet. Resolves with the number of Redis restarts. */
export async function operate({ ports, redis, rulesFile, token }: Fleet, ms: number): Promise<number> {
  const endsAt = performance.now() + ms;
  let restarts = 0;
  for (let step = 1; performance.now() < endsAt; step++) {
    const ask = async (expected: readonly number[], path: string, body?: string) => {
      const response = await fetch(`http://127.0.0.1:${ports[step % ports.length]}${path}`, {
        method: body === undefined ? 'GET' : 'PUT',
        headers: { authorization: `Bearer ${token}`, 'content-type': 'application/json', 'if-match': '*' },
        body,
        signal: AbortSignal.timeout(10_000),
      });
      const text = await response.text();
      if (!expected.includes(response.status))
        throw new Error(`${path} answered ${response.status}: ${text}`);
    };
    const rules = rulesAt(step);
    const cutShort = rules.slice(0, 1 + ((step * 37) % (rules.length - 1)));
    const edit = JSON.stringify({ flow: [{ resource: 'POST /coupons', count: 1 + (step % 9) }] });

    await ask([200], '/metrics');
    await ask([200], '/sentinel/api/status');
    await writeFile(rulesFile, step % 7 === 0 ? cutShort : rules);
    // An edit cannot be saved while Redis is away.
    if (step % 5 === 0) await ask([200, 503], '/sentinel/api/rules', edit);
    if (step % 11 === 0) await ask([400], '/sentinel/api/rules', cutShort);
    if (step % 30 === 12) await redis.kill();
    if (step % 30 === 17) await redis.restart().then(() => restarts++);
    await sleep(1000);
  }
  return restarts;
}
