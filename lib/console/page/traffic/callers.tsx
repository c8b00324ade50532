import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import type { CallerLists, RuleRefusals, Tally } from '../../api-types.js';
import { api, withQuery } from '../api.js';
import { amount } from '../format.js';
import { useLoad } from '../hooks.js';
import { Amount, Bar, Card, Empty, mostCalls, ResourceLink } from '../parts.js';
import { describeRule } from '../rules/describe-rule.js';

const SPAN = 'last 30–60 s';
const SHOWN_AT_FIRST = 5;

/** Why calls are refused, and who makes them: for one resource, or for all. Laid out around `children`. */
export function Callers({ resource, children }: { resource?: string; children: ComponentChildren }): VNode {
  const { data } = useLoad(() => api<CallerLists>(withQuery('callers', { resource })), resource, 2000);
  const { refusals = [], origins = [], keys = [] } = data ?? {};
  const namesResource = resource === undefined;
  const dryRuns = refusals.filter(({ dryRunRefused }) => dryRunRefused > 0);

  const refusal = ({ resource, kind, rule, refused, dryRunRefused }: RuleRefusals): VNode => (
    <li>
      <span>
        {namesResource && <ResourceLink name={resource} />}
        <small>{rule ? describeRule(kind, rule) : 'One of the app’s own checks'}</small>
      </span>
      <Amount value={refused + dryRunRefused} tone={refused > 0 ? 'refused' : 'dry'} />
    </li>
  );
  const tallies = (all: Tally[]): VNode[] =>
    all.map(({ resource, name, passed, refused }) => (
      <li>
        <span>
          <span class="name">{name === '' ? <em>no key</em> : name}</span>
          {namesResource && (
            <small class="inline">
              <ResourceLink name={resource} />
            </small>
          )}
          <Bar passed={passed} refused={refused} most={mostCalls(all)} />
        </span>
        <span class="number">
          {amount(passed + refused)}
          {refused > 0 && <small class="amount refused">{amount(refused)} refused</small>}
        </span>
      </li>
    ));

  return (
    <div class="columns">
      <div class="stack">
        {children}
        <div class="halves">
          <TopList
            title="Top origins"
            empty={data && 'No call has had an origin.'}
            items={tallies(origins)}
          />
          <TopList
            title="Hot keys"
            empty={data && 'No per-key rule has seen a call.'}
            items={tallies(keys)}
          />
        </div>
      </div>
      <div class="stack reasons">
        <TopList
          title="Why calls are refused"
          empty={data && 'Nothing is being refused.'}
          items={refusals.filter(({ refused }) => refused > 0).map(refusal)}
        />
        {dryRuns.length > 0 && <TopList title="Dry runs would refuse" items={dryRuns.map(refusal)} />}
      </div>
    </div>
  );
}

function TopList({ title, empty, items }: { title: string; empty?: string; items: VNode[] }): VNode {
  const [showsAll, setShowsAll] = useState(false);
  return (
    <Card title={title} tools={<span class="muted">{SPAN}</span>}>
      {items.length === 0 ? (
        <Empty>{empty}</Empty>
      ) : (
        <ol class="rows">{showsAll ? items : items.slice(0, SHOWN_AT_FIRST)}</ol>
      )}
      {items.length > SHOWN_AT_FIRST && (
        <button class="more" onClick={() => setShowsAll(!showsAll)}>
          {showsAll ? 'Show fewer' : `Show ${items.length - SHOWN_AT_FIRST} more`}
        </button>
      )}
    </Card>
  );
}
