import type { VNode } from 'preact';
import type { InstanceStatus, Status } from '../../api-types.js';
import { api } from '../api.js';
import { amount, counted, dateAndTime, duration, percent } from '../format.js';
import { useLoad } from '../hooks.js';
import { Badge, Card, Empty, useListing, type Tone } from '../parts.js';
import { EditScope } from '../rules/edit-scope.js';

const TONES: Record<string, Tone> = {
  up: 'passed',
  recovery: 'passed',
  down: 'refused',
  unreadable: 'refused',
  fault: 'refused',
  warning: 'errors',
  breaker: 'queued',
};

export function System({ status }: { status: Status }): VNode {
  const { store } = status;
  const { data: instances = [] } = useLoad(() => api<InstanceStatus[]>('instances'), 'instances', 1000);
  const notices = instances.flatMap(({ id, notices }) => notices.map((notice) => ({ id, ...notice })));
  notices.sort((a, b) => b.atMs - a.atMs);
  const { shown, search, pager } = useListing(
    notices,
    'events',
    ({ id, type, message }) => `${id} ${type} ${message}`,
  );
  const hasRedis = store.kind === 'redis';

  return (
    <>
      <Card
        title="Signals"
        hint={counted(status.instances, 'instance')}
        tools={hasRedis && <Badge tone={TONES[store.state]}>Redis {store.state}</Badge>}
      >
        <EditScope status={status} />
        <div class="scrolls" tabIndex={0} role="group" aria-label="Signals of each instance">
          <table>
            <thead>
              <tr>
                <th>Instance</th>
                {['CPU', 'Load', 'Queue delay', 'Inbound/s', 'In flight', 'Mean time'].map((label) => (
                  <th class="number">{label}</th>
                ))}
                {hasRedis && <th class="number">Shared limits</th>}
              </tr>
            </thead>
            <tbody>
              {instances.map(({ id, signals, cluster }) => (
                <tr key={id}>
                  <th scope="row" class="name">
                    {id}
                  </th>
                  <td class="number">{percent(signals.cpuUsage)}</td>
                  <td class="number">{amount(signals.load)}</td>
                  <td class="number">{duration(signals.queueDelayMs)}</td>
                  <td class="number">{amount(signals.qps)}</td>
                  <td class="number">{amount(signals.inFlight)}</td>
                  <td class="number">{duration(signals.avgRtMs)}</td>
                  {cluster !== null && hasRedis && (
                    <td class="number">
                      <Badge tone={TONES[cluster]}>{cluster}</Badge>
                    </td>
                  )}
                </tr>
              ))}
            </tbody>
          </table>
        </div>
      </Card>
      <Card title="Events" tools={search}>
        {notices.length === 0 && <Empty>No warnings, faults or breaker changes.</Empty>}
        <ol class="rows">
          {shown.map(({ id, atMs, type, message }) => (
            <li>
              <span>
                {message}
                <small>
                  {dateAndTime(atMs)} · {id}
                </small>
              </span>
              <Badge tone={TONES[type]}>{type}</Badge>
            </li>
          ))}
        </ol>
        {pager}
      </Card>
    </>
  );
}
