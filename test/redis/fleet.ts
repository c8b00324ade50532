import { setTimeout as sleep } from 'node:timers/promises';
import {
  BlockException,
  Sentinel,
  type RuleSet,
  type RunOptions,
  type SentinelOptions,
} from 'nestjs-sentinel/core';
import { redisStore, type RedisStoreOptions, type UrlOrClient } from 'nestjs-sentinel/redis';
import { RedisServer } from '../support/redis-server.js';

/** Long enough that no test outlasts it. */
export const HOUR = 3600;
/** Long enough that a busy machine is not taken for an outage. */
export const PATIENT = { timeoutMs: 10_000 };

export type Instance = Sentinel & { notes: any[] };

/** Gives each test a server of its own, and closes the instances that the test starts. */
export function useFleet() {
  const started: Sentinel[] = [];
  const fleet = {
    redis: undefined as unknown as RedisServer,

    /** It has not waited for its connection. */
    boot(
      rules: RuleSet,
      options: RedisStoreOptions & { engine?: SentinelOptions; to?: UrlOrClient } = {},
    ): Instance {
      const { engine, to = fleet.redis.url, ...store } = options;
      const sentinel = new Sentinel({ ...engine, cluster: redisStore(to, { ...PATIENT, ...store }) });
      const notes: any[] = [];
      sentinel.notices.subscribe((notice) => notice.type === 'rules' || notes.push(notice));
      started.push(sentinel);
      sentinel.loadRules(shared(rules));
      return Object.assign(sentinel, { notes });
    },

    /** Instances that are connected and know of each other. */
    async start(count: number, ...settings: Parameters<typeof fleet.boot>): Promise<Instance[]> {
      const instances = Array.from({ length: count }, () => fleet.boot(...settings));
      await until(() => instances.every((each) => isUp(each) && each.cluster!.health().instances >= count));
      for (const { notes } of instances) notes.length = 0;
      return instances;
    },
  };

  beforeEach(async () => {
    fleet.redis = await RedisServer.start();
  });
  afterEach(async () => {
    await fleet.redis.stop();
    await Promise.all(started.splice(0).map((each) => each.close()));
  });
  return fleet;
}

/** The rules, for resource `r` and in cluster mode unless they say otherwise. */
export function shared(rules: any): RuleSet {
  const defaults = { resource: 'r', clusterMode: true };
  return Object.fromEntries(
    Object.entries<any[]>(rules).map(([kind, list]) => [
      kind,
      list.map((rule) => ({ ...defaults, ...rule })),
    ]),
  );
}

export function isUp(sentinel: Sentinel): boolean {
  return sentinel.cluster!.health().state === 'up';
}

export async function until(condition: () => unknown): Promise<void> {
  for (let tries = 0; !(await condition()); tries++) {
    if (tries === 2000) throw new Error(`Still false: ${String(condition)}`);
    await sleep(10);
  }
}

/** Nothing if the call ran, or else its refusal. */
export function attempt(
  sentinel: Sentinel,
  options?: RunOptions,
  resource = 'r',
): Promise<BlockException | undefined> {
  return sentinel
    .run(resource, () => undefined, options)
    .catch((error) => (error instanceof BlockException ? error : Promise.reject(error)));
}

/** How many pass, when each instance makes `calls` calls at once. */
export async function burst(
  instances: Sentinel | Sentinel[],
  calls: number,
  options?: RunOptions,
  resource = 'r',
) {
  const results = [instances]
    .flat()
    .flatMap((each) => Array.from({ length: calls }, () => attempt(each, options, resource)));
  return (await Promise.all(results)).filter((refusal) => refusal === undefined).length;
}

/** A call that has been decided, and that goes on until its entry exits. */
export async function enter(sentinel: Sentinel, options?: RunOptions): Promise<any> {
  const entry = sentinel.enter('r', options);
  return (entry.admitted && (await entry.confirmation)) || entry;
}

export async function hold(sentinel: Sentinel, options?: RunOptions): Promise<any> {
  const entry = await enter(sentinel, options);
  if (entry.admitted) entry.start();
  return entry;
}

/** Resolves once Redis has had everything that the instance had for it. */
export async function flushed(sentinel: Sentinel): Promise<void> {
  await new Promise(setImmediate);
  await (sentinel.cluster as any).client.ping();
  await new Promise(setImmediate);
}

/** A spy on the batches that the instance sends from now on. */
export function batchesOf(sentinel: Sentinel) {
  return jest.spyOn((sentinel.cluster as any).parts.scripts, 'runDecide');
}
