import { setTimeout as pause } from 'node:timers/promises';
import { byName, keptAwake } from '../support/index.js';
import type { App } from './app.js';

type Slot = 'watched' | 'unwatched' | 'unused';
const SLOT_MS = 200;
/**
 * Two seconds of slots, of which one second is watched. The console samples its history on each whole second, which
 * falls in the first slot and in the sixth. The sixth is left out, so that the watched second has one sample.
 */
const CYCLE: readonly Slot[] = [
  ...(['watched', 'watched', 'unwatched', 'watched', 'unwatched'] as const),
  ...(['unused', 'unwatched', 'watched', 'unwatched', 'watched'] as const),
];
const CYCLE_MS = CYCLE.length * SLOT_MS;

/** Keeps an app under one unbroken load, and adds up its usage in each kind of slot. */
export async function loadInSlots({ child, load, look }: App, cycles: number) {
  const beginsAt = Math.ceil(Date.now() / 1000 + 0.3) * 1000 - SLOT_MS / 2;
  const loaded = keptAwake(load({ ms: beginsAt - Date.now() + cycles * CYCLE_MS + SLOT_MS }));
  const totals = byName(CYCLE, () => ({ cpuMicros: 0, calls: 0 }));
  let last = { slot: 'unused' as Slot, cpuMicros: 0, calls: 0 };

  for (let i = 0; i <= cycles * CYCLE.length; i++) {
    const slot = CYCLE[i % CYCLE.length]!;
    await pause(beginsAt + i * SLOT_MS - Date.now());
    const usage = await child.call('observe', slot === 'watched');
    totals[last.slot].cpuMicros += usage.cpuMicros - last.cpuMicros;
    totals[last.slot].calls += usage.calls - last.calls;
    last = { slot, ...usage };
    if (i % CYCLE.length === 0) await look();
  }
  await loaded;
  const perCall = byName(CYCLE, (slot) => totals[slot].cpuMicros / totals[slot].calls);
  return { ...perCall, busy: totals.watched.cpuMicros / cycles / 10_000 };
}
