import {
  byName,
  Child,
  figure,
  interleave,
  median,
  note,
  over,
  RULE_CASES,
  ruleCaseTable,
  section,
  sized,
  table,
  timeCalls,
  verdict,
  type Samples,
  type Target,
} from '../support/index.js';
import type { Decision } from './decisions.js';

interface Pair {
  readonly work: string;
  readonly against: string;
  readonly sides: readonly [Decision, Decision];
  readonly target?: Target;
}

const RLF = 'rate-limiter-flexible';

/** The same code can settle at a cost a sixth higher in one process than in the next, so each side gets several. */
async function timePairs(pairs: readonly Pair[]): Promise<Record<Decision, Samples>> {
  const names = [...new Set(pairs.flatMap(({ sides }) => sides))];
  const runs: Record<Decision, Samples>[] = [];
  while (runs.length < sized(7, 1))
    runs.push(
      await timeCalls(new URL('./decisions.js', import.meta.url), names, { roundMs: sized(150, 80) }),
    );
  return byName(names, (name) => runs.map((run) => median(run[name])));
}

await section('One decision, against the peers', async () => {
  const perKey = 'One of 100,000 keys';
  const pairs: Pair[] = [
    { work: 'Enter and exit', against: RLF, sides: ['enter and exit', 'consume'], target: { atLeast: 2 } },
    { work: 'A refusal', against: RLF, sides: ['over 10', 'consume refused'], target: { atLeast: 10 } },
    {
      work: '`run` with a limit and a breaker',
      against: `${RLF} and cockatiel`,
      sides: ['run', 'consume and execute'],
      target: { atLeast: 2 },
    },
    { work: perKey, against: RLF, sides: ['per key', 'consume per key'], target: { atLeast: 2 } },
    { work: perKey, against: '@nestjs/throttler’s storage', sides: ['per key', 'increment per key'] },
    { work: 'Floor: one key', against: RLF, sides: ['floor for one key', 'consume'] },
    { work: 'Floor: one of 100,000 keys', against: RLF, sides: ['floor per key', 'consume per key'] },
  ];
  const ns = await timePairs(pairs);
  table(
    ['Work', 'Ours (ns)', 'Peer', 'Peer (ns)', 'Times faster', 'Target'],
    pairs.map(({ work, against, sides: [ours, peer], target }) => {
      const ratio = over(ns[peer], ns[ours]);
      return [
        work,
        figure(ns[ours]),
        against,
        figure(ns[peer]),
        figure(ratio),
        target ? verdict(ratio, target) : '',
      ];
    }),
  );
});

await section('One decision, as the engine grows', async () => {
  const ten = '10 resources and rules';
  const target = { atMost: 1.5 };
  const pairs: Pair[] = [
    {
      work: '10,000 resources and rules, 10 in use',
      against: ten,
      sides: ['10 of 10,000 resources', '10 resources'],
      target,
    },
    {
      work: '10,000 resources and rules, all in use',
      against: ten,
      sides: ['10,000 resources', '10 resources'],
      target,
    },
    {
      work: 'A pass, near a limit of a million',
      against: 'a limit of 10',
      sides: ['near a million', 'near 10'],
      target,
    },
    {
      work: 'A refusal, at a limit of a million',
      against: 'a limit of 10',
      sides: ['over a million', 'over 10'],
      target,
    },
    {
      work: 'Floor: 10,000 records, all in use',
      against: '10 records',
      sides: ['floor among 10,000', 'floor among 10'],
    },
  ];
  const ns = await timePairs(pairs);
  table(
    ['Work', 'ns', 'Against', 'ns', 'Ratio', 'Target'],
    pairs.map(({ work, against, sides: [large, small], target }) => {
      const ratio = over(ns[large], ns[small]);
      return [
        work,
        figure(ns[large]),
        against,
        figure(ns[small]),
        figure(ratio),
        target ? verdict(ratio, target) : '',
      ];
    }),
  );
});

await section('Each rule, through the engine', async () => {
  const ns = await timeCalls(new URL('./rules.js', import.meta.url), RULE_CASES, { roundMs: 30 });
  ruleCaseTable('Enter and exit (ns)', ns);
});

await section('10,000 queued calls, 10,000 a second', () => timeQueues(10, sized(7, 2)));
await section('10,000 queued calls, 1,000 a second', () => timeQueues(1, sized(3, 1)));

async function timeQueues(perMs: number, roundCount: number): Promise<void> {
  const calls = 10_000;
  const names = ['nestjs-sentinel', 'p-queue', 'bottleneck', 'floor'] as const;
  const module = new URL('./queues.js', import.meta.url);
  const children = byName(names, (label) => new Child<typeof import('./queues.js')>(module, { label }));
  const drain = (name: (typeof names)[number], count = calls, rate = perMs) =>
    children[name].call('drain', name, count, rate);

  // Bottleneck takes many seconds to drain, so it has a short warm-up and one round.
  await drain('bottleneck', 200);
  const others = ['nestjs-sentinel', 'p-queue', 'floor'] as const;
  await interleave(others, { rounds: 0, warmUps: sized(5, 1) }, (name) => drain(name, calls, 10));
  const rounds = {
    bottleneck: sized(true, false) ? [await drain('bottleneck')] : [],
    ...(await interleave(others, { rounds: roundCount, warmUps: 0 }, drain)),
  };
  for (const name of names) await children[name].stop();

  const measured = names.filter((name) => rounds[name].length > 0);
  const cpuMs = byName(measured, (name) => rounds[name].map((round) => round.cpuMs));
  const lateMs = byName(measured, (name) => rounds[name].map((round) => round.p99LateMs));
  const early = byName(measured, (name) => Math.max(...rounds[name].map((round) => round.early)));
  table(
    ['Queue', 'CPU (ms)', 'Started early, worst round', 'Lateness, p99 (ms)'],
    measured.map((name) => [name, figure(cpuMs[name]), figure(early[name]), figure(lateMs[name])]),
  );

  const [ours] = names;
  const peers = measured.filter((name) => name !== ours && name !== 'floor');
  const saving = Math.min(...peers.map((name) => median(cpuMs[name]))) / median(cpuMs[ours]);
  note(
    `The better peer takes ${figure(saving)} times our CPU (${verdict(saving, { atLeast: 2 })}). ` +
      `Early starts ${verdict(early[ours], { atMost: 0 })}. Lateness ${verdict(lateMs[ours], { atMost: 2 }, ' ms')}.`,
  );
}
