import { Child, figure, interleave, note, over, section, sized, table, verdict } from '../support/index.js';
import type { LimiterName } from './keys.js';

type Keys = Child<typeof import('./keys.js')>;

/** A new process for each measurement, so that no heap has a past. */
async function inFreshChild<Result>(
  label: string,
  measure: (child: Keys) => Promise<Result>,
): Promise<Result> {
  const child: Keys = new Child(new URL('./keys.js', import.meta.url), { label });
  const result = await measure(child);
  await child.stop();
  return result;
}

await section('Heap for a key with one hit', async () => {
  const ours: LimiterName[] = [
    'fail fast',
    'failures only',
    'token bucket',
    'queue',
    'warm-up',
    'warm-up with queue',
    'concurrency, one call running',
  ];
  const rows: string[][] = [];
  for (const name of [...ours, 'rate-limiter-flexible', '@nestjs/throttler'] as const) {
    const bytes = await inFreshChild(name, (child) => child.call('bytesForKey', name));
    rows.push([name, figure(bytes), ours.includes(name) ? verdict(bytes, { atMost: 200 }) : '']);
  }
  table(['Limit', 'Bytes', 'Target'], rows);
});

await section('A million distinct keys', async () => {
  const names = ['failures only', 'rate-limiter-flexible'] as const;
  const [ours] = names;
  const floods = await interleave(names, { rounds: sized(3, 1), warmUps: 0 }, (name) =>
    inFreshChild(name, (child) => child.call('flood', name)),
  );
  const samples = (name: (typeof names)[number], field: 'halfMb' | 'endMb' | 'pauseMs') =>
    floods[name].map((flood) => flood[field]);
  table(
    ['Limiter', 'Heap at 500,000 (MB)', 'At a million (MB)', 'Longest pause (ms)', 'A locked-out key'],
    names.map((name) => [
      name === ours ? 'nestjs-sentinel' : name,
      figure(samples(name, 'halfMb')),
      figure(samples(name, 'endMb')),
      figure(samples(name, 'pauseMs')),
      floods[name].every((flood) => flood.stillLocked) ? 'stays locked' : '**is freed**',
    ]),
  );
  const growth = over(samples(ours, 'endMb'), samples(ours, 'halfMb'));
  note(
    `Growth past the cap ${verdict(growth, { atMost: 1.05 }, ' times')}. ` +
      `Pause ${verdict(samples(ours, 'pauseMs'), { atMost: 10 }, ' ms')}.`,
  );
});
