import {
  allByName,
  byName,
  cpuPerCall,
  figure,
  interleave,
  median,
  minus,
  over,
  sized,
  table,
  timeServers,
  verdict,
  type LoadedServer,
  type Samples,
  type Target,
} from '../support/index.js';
import type { Platform } from '../support/nest-app.js';
import type { LimiterName } from './limiters.js';
import { startServer } from './running-server.js';

const FLEXIBLE = 'rate-limiter-flexible in a guard';
const THROTTLER = 'throttler, window all but empty';
const FLOOR = 'floor: an empty guard and interceptor';
const STEADY = 'throttler, steady load';
const OURS = ['default mode', 'default mode, per IP', 'decorated mode', 'decorated mode, per IP'] as const;
const PASSING = [
  'bare',
  'bare again, as a control',
  'floor: an empty guard',
  FLOOR,
  ...OURS,
  FLEXIBLE,
  THROTTLER,
] as const;
const REFUSING = ['default mode, per IP', 'decorated mode, per IP', FLEXIBLE, THROTTLER, FLOOR] as const;

type Figures = Partial<Record<LimiterName, Samples>>;

/** The throttler's cost grows with the hits in its window, so a second of load fills that before each round. */
async function underSteadyLoad(throttler: LoadedServer, bare: LoadedServer, roundMs: number) {
  const servers = { throttler, bare };
  await throttler.load({ count: 12_000 });
  const cpu = await interleave(['throttler', 'bare'], { rounds: sized(5, 1), warmUps: 0 }, async (name) => {
    if (name === 'throttler') await throttler.load({ ms: 1000 });
    return cpuPerCall(servers[name], { ms: Math.max(roundMs, 200) });
  });
  return { total: cpu.throttler, added: minus(cpu.throttler, cpu.bare) };
}

export async function againstPeers(nest: 11 | 12, platform: Platform): Promise<void> {
  const names = [...PASSING, STEADY] as const;
  const servers = await allByName(names, (name) =>
    startServer({ label: `Nest ${nest} ${platform} ${name}`, nest }, (child) =>
      child.call('serveLimiter', platform, name),
    ),
  );
  // Express needs a full collection every second or so, and a shorter round would hold one or none by luck.
  const pace = platform === 'Express' ? { rounds: 7, roundMs: 800 } : { rounds: 15, roundMs: 60 };
  const passing = await timeServers(
    byName(PASSING, (name) => servers[name].passing),
    pace,
  );
  const steady = await underSteadyLoad(servers[STEADY].passing, servers.bare.passing, pace.roundMs);
  const refused = await timeServers(await allByName(REFUSING, (name) => servers[name].refusing()), {
    ...pace,
    warmUpCalls: 10_000,
  });
  for (const name of names) await servers[name].stop();

  const total = { ...passing, [STEADY]: steady.total };
  const added = { ...byName(PASSING, (name) => minus(passing[name], passing.bare)), [STEADY]: steady.added };
  table(
    ['Limiter', 'Admitted (µs)', 'Added (µs)', 'Refused (µs)'],
    names.map((name) => {
      const refusal = (refused as Figures)[name];
      return [
        name,
        figure(total[name]),
        name === 'bare' ? '' : figure(added[name]),
        refusal ? figure(refusal) : '',
      ];
    }),
  );

  const row = (what: string, ratio: number | Samples, target?: Target) => [
    what,
    figure(ratio),
    target ? verdict(ratio, target) : '',
  ];
  const addedOver = (peer: typeof STEADY | typeof THROTTLER) =>
    median(added['default mode, per IP']) / median(added[peer]);
  const decorated = total['decorated mode, per IP'];
  table(
    ['Ratio, with a limit per IP as the peers have', 'Value', 'Target'],
    [
      row('Default mode: added CPU over the throttler’s, steady load', addedOver(STEADY), {
        atMost: nest === 12 ? 1 / 3 : 1,
      }),
      row('Default mode: added CPU over the throttler’s, window all but empty', addedOver(THROTTLER)),
      row('Decorated mode: total CPU over bare Nest’s', over(decorated, total.bare), { atMost: 1.1 }),
      row('Decorated mode: total CPU over rate-limiter-flexible’s', over(decorated, total[FLEXIBLE]), {
        atMost: 1,
      }),
      ...(['Default', 'Decorated'] as const).map((mode, index) =>
        row(
          `${mode} mode: refusals for a CPU second over the throttler’s`,
          over(refused[THROTTLER], refused[REFUSING[index]!]),
          { atLeast: 1.5 },
        ),
      ),
    ],
  );
}
