import type { VNode } from 'preact';
import type { TreeCall } from '../../api-types.js';
import { api } from '../api.js';
import { useLoad } from '../hooks.js';
import { Amount, Bar, Card, Empty, mostCalls, ResourceLink, useListing } from '../parts.js';

export function CallTree(): VNode {
  const { data: calls = [] } = useLoad(() => api<TreeCall[]>('tree'), 'tree', 2000);
  const byContext = new Map<string, TreeCall[]>();
  for (const call of calls) byContext.set(call.context, [...(byContext.get(call.context) ?? []), call]);
  const entrances = [...byContext].sort(([a], [b]) => a.localeCompare(b));
  const { shown, search, pager } = useListing(entrances, 'calls', ([context, inner]) =>
    [context, ...inner.map(({ resource }) => resource)].join(' '),
  );
  const most = mostCalls(calls);

  return (
    <Card title="Call tree" hint="last 30–60 s, followed while this view is open" tools={search}>
      <table class="tree">
        <thead>
          <tr>
            <th>Entrance, and what it calls</th>
            <th class="number">Passed</th>
            <th class="number">Refused</th>
          </tr>
        </thead>
        {shown.map(([context, inner]) => (
          <tbody key={context}>
            <tr>
              <th scope="rowgroup" colSpan={3}>
                <ResourceLink name={context} />
              </th>
            </tr>
            {inner.map(({ resource, passed, refused }) => (
              <tr key={resource}>
                <th scope="row">
                  <ResourceLink name={resource} />
                  <Bar passed={passed} refused={refused} most={most} />
                </th>
                <td class="number">
                  <Amount value={passed} />
                </td>
                <td class="number">
                  <Amount value={refused} tone="refused" />
                </td>
              </tr>
            ))}
          </tbody>
        ))}
      </table>
      {calls.length === 0 && <Empty>Watching for a request that calls a protected provider…</Empty>}
      {pager}
    </Card>
  );
}
