import type { VNode } from 'preact';
import { useMemo, useRef, useState } from 'preact/hooks';
import type { ResourceFigures } from '../../api-types.js';
import { api } from '../api.js';
import { amount, duration } from '../format.js';
import { useLoad } from '../hooks.js';
import { Amount, Badge, Bar, Card, Empty, mostCalls, ResourceLink, useListing } from '../parts.js';

const COLUMNS = [
  { field: 'name', label: 'Resource', class: '' },
  { field: 'passed', label: 'Passed/s', class: 'number' },
  { field: 'refused', label: 'Refused/s', class: 'number' },
  { field: 'queued', label: 'Queued/s', class: 'number wide' },
  { field: 'errors', label: 'Errors/s', class: 'number wide' },
  { field: 'inFlight', label: 'In flight', class: 'number wide' },
  { field: 'p50Ms', label: 'p50', class: 'number wide' },
  { field: 'p99Ms', label: 'p99', class: 'number wide' },
] as const;

interface Order {
  readonly field: (typeof COLUMNS)[number]['field'];
  readonly isAscending: boolean;
}

const byName = new Intl.Collator(undefined, { numeric: true }).compare;

export function ResourceTable(): VNode {
  const { data } = useLoad(() => api<ResourceFigures[]>('resources'), 'resources', 1000);
  const [order, setOrder] = useState<Order>({ field: 'refused', isAscending: false });
  const body = useRef<HTMLTableSectionElement>(null);
  const last = useRef<{ order: Order; rows: ResourceFigures[] } | null>(null);
  const resources = useMemo(() => {
    // Rows keep their places while someone is about to choose one.
    const isHeld = last.current?.order === order && body.current?.matches(':hover, :focus-within');
    const rows = (data ?? []).toSorted(isHeld ? asBefore(last.current!.rows) : comparing(order));
    last.current = { order, rows };
    return rows;
  }, [data, order]);
  const { shown, search, pager } = useListing(resources, 'resources', ({ name }) => name, 20);
  const most = mostCalls(shown);

  const sortBy = (field: Order['field']): void =>
    setOrder({ field, isAscending: field === order.field ? !order.isAscending : field === 'name' });
  return (
    <Card title="Resources" hint={data && amount(data.length)} tools={search}>
      <table>
        <thead>
          <tr>
            {COLUMNS.map(({ field, label, class: className }) => (
              <th
                key={field}
                class={className}
                aria-sort={field !== order.field ? undefined : order.isAscending ? 'ascending' : 'descending'}
              >
                <button onClick={() => sortBy(field)}>{label}</button>
              </th>
            ))}
          </tr>
        </thead>
        <tbody ref={body}>
          {shown.map((resource) => (
            <Row key={resource.name} resource={resource} most={most} />
          ))}
        </tbody>
      </table>
      {data?.length === 0 && <Empty>Nothing has been called yet.</Empty>}
      {pager}
    </Card>
  );
}

function Row({ resource, most }: { resource: ResourceFigures; most: number }): VNode {
  const { name, breaker, passed, refused, queued, errors, dryRunRefused, inFlight, p50Ms, p99Ms } = resource;
  return (
    <tr>
      <th scope="row">
        <ResourceLink name={name} />
        {breaker && breaker !== 'closed' && (
          <Badge tone={breaker === 'open' ? 'refused' : 'errors'}>breaker {breaker}</Badge>
        )}
        {dryRunRefused > 0 && <Badge tone="dry">dry run {amount(dryRunRefused)}/s</Badge>}
        <Bar passed={passed} refused={refused} most={most} />
      </th>
      <td class="number">
        <Amount value={passed} />
      </td>
      <td class="number">
        <Amount value={refused} tone="refused" />
      </td>
      <td class="number wide">
        <Amount value={queued} tone="queued" />
      </td>
      <td class="number wide">
        <Amount value={errors} tone="errors" />
      </td>
      <td class="number wide">
        <Amount value={inFlight} />
      </td>
      <td class="number wide">{duration(p50Ms)}</td>
      <td class="number wide">{duration(p99Ms)}</td>
    </tr>
  );
}

type Comparison = (a: ResourceFigures, b: ResourceFigures) => number;

function comparing({ field, isAscending }: Order): Comparison {
  const sign = isAscending ? 1 : -1;
  if (field === 'name') return (a, b) => sign * byName(a.name, b.name);
  return (a, b) =>
    sign * ((a[field] ?? 0) - (b[field] ?? 0)) || b.passed - a.passed || byName(a.name, b.name);
}

function asBefore(rows: readonly ResourceFigures[]): Comparison {
  const places = new Map(rows.map(({ name }, place) => [name, place]));
  return (a, b) => (places.get(a.name) ?? rows.length) - (places.get(b.name) ?? rows.length);
}
