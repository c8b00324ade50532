import { Redis } from 'ioredis';
import { Sentinel, type RuleSet } from 'nestjs-sentinel/core';
import { redisStore } from 'nestjs-sentinel/redis';
import { RateLimiterRedis } from 'rate-limiter-flexible';
import { cpuMicros } from '../support/usage.js';

export type Name = 'ours' | 'peer' | 'pipelined';

export interface Scenario {
  readonly callers: number;
  /** What tells the calls apart: nothing, a key for each caller, a new key for each call, or a resource for each caller. */
  readonly spread: 'none' | 'keys' | 'new keys' | 'resources';
  /** Ours only: fields of the rule other than the defaults. */
  readonly rule?: object;
  /** Ours only: the store is given an ioredis client, and not a URL. */
  readonly ownClient?: boolean;
}

const NEVER_REACHED = 1e9;
const WARM_UP_CALLS = 15_000;
const work = (): void => undefined;
let decide: (caller: number) => Promise<unknown>;
let assertSound = (): void => undefined;
let callers = 0;

export async function setUp(name: Name, url: string, scenario: Scenario): Promise<void> {
  ({ callers } = scenario);
  const { spread } = scenario;
  let calls = 0;
  const keyOf = (caller: number) =>
    spread === 'none' ? 'all' : `user-${spread === 'new keys' ? calls++ : caller}`;

  if (name !== 'ours') {
    const client = new Redis(url, { enableAutoPipelining: name === 'pipelined' });
    const limiter = new RateLimiterRedis({ storeClient: client, points: NEVER_REACHED, duration: 1 });
    decide = (caller) => limiter.consume(keyOf(caller));
    return;
  }

  // A slow moment must not hand calls to the local fallback, which would flatter us.
  const store = redisStore(scenario.ownClient ? new Redis(url) : url, { timeoutMs: 10_000 });
  const sentinel = new Sentinel({ cluster: store });
  const keyed = spread === 'keys' || spread === 'new keys';
  const rule = { resource: '*', count: NEVER_REACHED, clusterMode: true, ...scenario.rule };
  sentinel.loadRules((keyed ? { paramFlow: [{ ...rule, paramIdx: 0 }] } : { flow: [rule] }) as RuleSet);
  await sentinel.cluster!.ready();
  decide = keyed
    ? (caller) => sentinel.run('orders', work, { args: [keyOf(caller)] })
    : (caller) => sentinel.run(keyOf(caller), work);
  assertSound = () => {
    const { state, lastError } = sentinel.cluster!.health();
    if (state !== 'up' || lastError) throw new Error(`Redis did not decide every call: ${lastError}`);
  };
}

/** By count and not by time: one caller makes so few calls in a round that compiling would be what is measured. */
export async function warmUp(): Promise<void> {
  for (let decisions = 0; decisions < WARM_UP_CALLS;) decisions += (await round(100)).decisions;
}

/** Each caller makes its next call as soon as its last is decided. A refusal fails the round. */
export async function round(ms: number): Promise<{ decisions: number; seconds: number; cpuMicros: number }> {
  const [startedAt, cpuBefore] = [performance.now(), cpuMicros()];
  let running = true;
  let decisions = 0;
  setTimeout(() => (running = false), ms);
  await Promise.all(
    Array.from({ length: callers }, async (_, caller) => {
      for (; running; decisions++) await decide(caller);
    }),
  );
  assertSound();
  return { decisions, seconds: (performance.now() - startedAt) / 1000, cpuMicros: cpuMicros() - cpuBefore };
}
