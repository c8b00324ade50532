import { byName, Child, figure, interleave, note, section, sized, table, verdict } from '../support/index.js';

const RULES = 10_000;

await section('Reloading 10,000 rules from a file', async () => {
  const formats = ['json', 'yaml'] as const;
  const apps = byName(
    formats,
    (label) => new Child<typeof import('./app.js')>(new URL('./app.js', import.meta.url), { label }),
  );
  for (const format of formats) await apps[format].call('start', format, RULES);
  // No warm-up round: an app reloads too seldom to be warm.
  const reloads = await interleave(formats, { rounds: sized(7, 3), warmUps: 0 }, (format) =>
    apps[format].call('reload'),
  );
  table(
    ['Format', 'Longest hold of the loop, ms', 'Worst round, ms', 'From save to in force, ms', 'Target'],
    formats.map((format) => {
      const holds = reloads[format].map(({ holdMs }) => holdMs);
      const worst = Math.max(...holds);
      const delays = reloads[format].map(({ delayMs }) => delayMs);
      return [format, figure(holds), figure(worst), figure(delays), verdict(worst, { atMost: 50 }, ' ms')];
    }),
  );
  note('Every rule changes in each round.');
  for (const format of formats) {
    await apps[format].call('stop');
    await apps[format].stop();
  }
});
