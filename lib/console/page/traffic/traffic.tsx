import type { VNode } from 'preact';
import type { SecondFigures } from '../../api-types.js';
import { api, withQuery } from '../api.js';
import { amount, duration, percent } from '../format.js';
import { useLoad } from '../hooks.js';
import type { Tone } from '../parts.js';
import { Chart, type Line } from './chart.js';

/** The last few seconds are fetched again, in case an instance was late with them. */
const REFETCH_MS = 3000;
const CHART_MS = 300_000;
const TILE_SECONDS = 5;
const NO_SECONDS: SecondFigures[] = [];

const CALLS: Line[] = [
  { field: 'passed', label: 'Passed', tone: 'passed', isFilled: true },
  { field: 'refused', label: 'Refused', tone: 'refused', isFilled: true },
  { field: 'queued', label: 'Queued', tone: 'queued' },
  { field: 'errors', label: 'Errors', tone: 'errors' },
  { field: 'dryRunRefused', label: 'Dry run', tone: 'dry', isDashed: true },
];
const TIMES: Line[] = [
  { field: 'p50Ms', label: 'p50', tone: 'p50', isFilled: true },
  { field: 'p99Ms', label: 'p99', tone: 'p99' },
];

/** The headline figures and charts of one resource, or of all together. */
export function Traffic({ resource }: { resource?: string }): VNode {
  const load = async (known: SecondFigures[] = []): Promise<SecondFigures[]> => {
    const from = (known.at(-1)?.atMs ?? REFETCH_MS) - REFETCH_MS;
    const fresh = await api<SecondFigures[]>(withQuery('traffic', { resource, from }));
    const all = [...known.filter(({ atMs }) => atMs < (fresh[0]?.atMs ?? Infinity)), ...fresh];
    return all.filter(({ atMs }) => atMs > all.at(-1)!.atMs - CHART_MS);
  };
  const { data: seconds = NO_SECONDS } = useLoad(load, resource, 1000);

  const recent = seconds.slice(-TILE_SECONDS);
  const rate = (field: 'passed' | 'refused' | 'queued' | 'errors'): number =>
    recent.reduce((sum, second) => sum + second[field], 0) / (recent.length || 1);
  const [passed, refused, queued, errors] = [rate('passed'), rate('refused'), rate('queued'), rate('errors')];
  const share = (part: number, all: number, of: string): string =>
    `${percent(all ? Math.min(part / all, 1) : 0)} of ${of}`;
  const timed = recent.findLast(({ p99Ms }) => p99Ms !== null);

  return (
    <>
      <dl class="tiles">
        <Tile
          tone="passed"
          label="Passed"
          value={amount(passed)}
          unit="/s"
          detail={share(passed, passed + refused, 'calls')}
        />
        <Tile
          tone="refused"
          label="Refused"
          value={amount(refused)}
          unit="/s"
          detail={share(refused, passed + refused, 'calls')}
        />
        <Tile
          tone="queued"
          label="Queued"
          value={amount(queued)}
          unit="/s"
          detail={share(queued, passed, 'passed')}
        />
        <Tile
          tone="errors"
          label="Errors"
          value={amount(errors)}
          unit="/s"
          detail={share(errors, passed, 'passed')}
        />
        <Tile
          tone="p99"
          label="p99"
          value={duration(timed?.p99Ms ?? null)}
          detail={`p50 ${duration(timed?.p50Ms ?? null)}`}
        />
      </dl>
      <div class="columns">
        <Chart title="Calls a second" lines={CALLS} seconds={seconds} format={amount} />
        <Chart title="Response time" lines={TIMES} seconds={seconds} format={duration} />
      </div>
    </>
  );
}

function Tile(props: { tone: Tone; label: string; value: string; unit?: string; detail: string }): VNode {
  return (
    <div class={`card tile ${props.tone}`}>
      <dt>
        <i class="dot" />
        {props.label}
      </dt>
      <dd>
        <b>{props.value}</b>
        {props.unit}
        <small>{props.detail}</small>
      </dd>
    </div>
  );
}
