import type { Child } from './child.js';
import type { Bounds } from './load.js';
import { sized } from './options.js';
import { interleave, type Samples } from './rounds.js';

/** Servers warm up by turns, so that none has idled longer than another. */
const WARM_UP_PARTS = 4;

export interface LoadedServer {
  readonly child: Pick<Child<unknown>, 'cpuMicros'>;
  /** Calls the server, and resolves with the number of calls. */
  load(bounds: Bounds): Promise<number>;
}

/** Keeps this process from sleeping. Waking a client on loopback is charged to the server, and the slower one pays more. */
export function keptAwake<Result>(load: Promise<Result>): Promise<Result> {
  let spin = setImmediate(function again() {
    spin = setImmediate(again);
  });
  return load.finally(() => clearImmediate(spin));
}

/** The server's CPU time for one call, in µs. */
export async function cpuPerCall({ child, load }: LoadedServer, bounds: Bounds): Promise<number> {
  const before = await child.cpuMicros();
  const calls = await keptAwake(load(bounds));
  return ((await child.cpuMicros()) - before) / calls;
}

/**
 * `cpuPerCall` for each server. What a limiter adds is a small difference of large figures, so the rounds are
 * many and short: the machine then has little time to change between the two figures of a difference.
 */
export async function timeServers<Name extends string>(
  servers: Record<Name, LoadedServer>,
  { rounds = 9, roundMs = 60, warmUpCalls = 20_000 } = {},
): Promise<Record<Name, Samples>> {
  const names = Object.keys(servers) as Name[];
  // By count and not by time, as that is what V8 goes by. Until it has compiled, a server costs several times more.
  for (let part = 0; part < WARM_UP_PARTS; part++)
    for (const name of names) await servers[name].load({ count: warmUpCalls / WARM_UP_PARTS });
  return interleave(names, { rounds: sized(rounds, 3) }, (name) =>
    cpuPerCall(servers[name], { ms: roundMs }),
  );
}
