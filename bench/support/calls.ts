import { Child, type ChildOptions } from './child.js';
import { sized } from './options.js';
import { byName, interleave, type Samples } from './rounds.js';
import { cpuMicros } from './usage.js';

/** One call of the thing being timed. It throws if the call did not go as the benchmark means it to. */
export type Step = (index: number) => void | PromiseLike<unknown>;
export type Contenders = Record<string, () => Step | Promise<Step>>;

const BATCH = 500;

/** For a child module to export: `export const { prepare, round } = timer(contenders)`. */
export function timer(contenders: Contenders) {
  let step: Step;
  let calls = 0;

  async function batch(): Promise<void> {
    for (const end = calls + BATCH; calls < end; calls++) {
      const pending = step(calls);
      if (pending !== undefined) await pending;
    }
  }

  /** The CPU time of one call, in ns. */
  async function round(ms: number): Promise<number> {
    const [callsBefore, cpuBefore, endsAt] = [calls, cpuMicros(), performance.now() + ms];
    do await batch();
    while (performance.now() < endsAt);
    return ((cpuMicros() - cpuBefore) * 1000) / (calls - callsBefore);
  }

  async function prepare(name: string): Promise<void> {
    step = await contenders[name]!();
    await round(100);
  }

  return { prepare, round };
}

/** Times the named contenders of a module that exports a `timer`, each in a process of its own. */
export async function timeCalls<Name extends string>(
  module: URL,
  names: readonly Name[],
  { roundMs = 50, ...options }: ChildOptions & { roundMs?: number } = {},
): Promise<Record<Name, Samples>> {
  const children = byName(
    names,
    (label) => new Child<ReturnType<typeof timer>>(module, { label, ...options }),
  );
  for (const name of names) await children[name].call('prepare', name);
  const ns = await interleave(names, { rounds: sized(9, 3), warmUps: 2 }, (name) =>
    children[name].call('round', roundMs),
  );
  for (const name of names) await children[name].stop();
  return ns;
}
