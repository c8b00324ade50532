import { setTimeout as pause } from 'node:timers/promises';
import { byName, keptAwake } from '../support/index.js';
import type { App } from './app.js';

/** `looked` is a watched slot that also has the page's requests, the scrape and the history's sample. */
type Slot = 'looked' | 'watched' | 'unwatched' | 'unused';
const SLOT_MS = 200;
/**
 * Two seconds of slots, of which one second is watched. The console samples its history on each whole second, which
 * falls in the first slot and in the sixth. The sixth is left out, so that the watched second has one sample.
 */
const CYCLE: readonly Slot[] = [
  ...(['looked', 'watched', 'unwatched', 'watched', 'unwatched'] as const),
  ...(['unused', 'unwatched', 'watched', 'unwatched', 'watched'] as const),
];
const CYCLE_MS = CYCLE.length * SLOT_MS;

/** Keeps an app under one unbroken load, and gives its µs a request in each kind of slot. */
export async function loadInSlots({ child, load, look }: App, cycles: number) {
  // An open console has its connections already.
  await look();
  const beginsAt = Math.ceil(Date.now() / 1000 + 0.3) * 1000 - SLOT_MS / 2;
  const loaded = keptAwake(load({ ms: beginsAt - Date.now() + cycles * CYCLE_MS + SLOT_MS }));
  const totals = byName(CYCLE, () => ({ cpuMicros: 0, calls: 0 }));
  let last = { slot: 'unused' as Slot, cpuMicros: 0, calls: 0 };

  for (let i = 0; i <= cycles * CYCLE.length; i++) {
    const slot = CYCLE[i % CYCLE.length]!;
    await pause(beginsAt + i * SLOT_MS - Date.now());
    const usage = await child.call('observe', slot === 'looked' || slot === 'watched');
    totals[last.slot].cpuMicros += usage.cpuMicros - last.cpuMicros;
    totals[last.slot].calls += usage.calls - last.calls;
    last = { slot, ...usage };
    if (slot === 'looked') await look();
  }
  await loaded;
  const { looked, watched, unwatched } = totals;
  const watchedMicros = looked.cpuMicros + watched.cpuMicros;
  return {
    watched: watchedMicros / (looked.calls + watched.calls),
    recording: watched.cpuMicros / watched.calls,
    unwatched: unwatched.cpuMicros / unwatched.calls,
    busy: watchedMicros / cycles / 10_000,
  };
}
