import type { VNode } from 'preact';
import type { ResourceBreakers, Status } from '../../api-types.js';
import { api, withQuery } from '../api.js';
import { useAction, useLoad } from '../hooks.js';
import { Alert, Badge, Card, Empty, ResourceLink, useListing } from '../parts.js';
import { describeRule } from '../rules/describe-rule.js';
import { EditScope } from '../rules/edit-scope.js';

const TONES = { open: 'refused', 'half-open': 'errors', closed: 'passed' } as const;
const STATES = Object.keys(TONES) as (keyof typeof TONES)[];
const CHOICES = { auto: 'Automatic', open: 'Force open', closed: 'Force closed' };

export function Breakers({ resource, status }: { resource?: string; status: Status }): VNode | null {
  const { data, reload } = useLoad(
    () => api<ResourceBreakers[]>(withQuery('breakers', { resource })),
    resource,
    1000,
  );
  const { run, error } = useAction();
  // By name, so that a row does not move under the pointer when its state changes.
  const sorted = (data ?? []).toSorted((a, b) => a.resource.localeCompare(b.resource));
  const { shown, search, pager } = useListing(sorted, 'breakers', searchText);
  if (data === undefined || (resource !== undefined && data.length === 0)) return null;

  const force = (name: string, state: string): void =>
    run(() => api('breakers', 'PUT', { resource: name, state }).then(reload));
  return (
    <Card title="Breakers" tools={resource === undefined && search}>
      {resource === undefined && <EditScope status={status} />}
      <Alert>{error}</Alert>
      {data.length === 0 && <Empty>No resource has a breaker. Add one under Rules.</Empty>}
      <ul class="rows">
        {shown.map(({ resource: name, forced, breakers }) => (
          <li key={name} class="wraps">
            <span>
              {resource === undefined && <ResourceLink name={name} />}
              {breakers.length === 0 && (
                <small>Its rule has gone. A new one would start forced {forced}.</small>
              )}
              {breakers.map(({ rule, instances }) => (
                <small>
                  {STATES.filter((state) => instances[state] > 0).map((state) => (
                    <Badge tone={TONES[state]}>
                      {state}
                      {status.instances > 1 && ` on ${instances[state]}`}
                    </Badge>
                  ))}
                  {rule.dryRun === true && <Badge tone="dry">dry run</Badge>}
                  {describeRule('degrade', rule)}
                </small>
              ))}
            </span>
            <span class="segments" role="group" aria-label={`Breaker of ${name}`}>
              {Object.entries(CHOICES).map(([state, label]) => (
                <button
                  key={state}
                  aria-pressed={state === (forced ?? 'auto')}
                  onClick={() => force(name, state)}
                >
                  {label}
                </button>
              ))}
            </span>
          </li>
        ))}
      </ul>
      {pager}
    </Card>
  );
}

function searchText({ resource, forced, breakers }: ResourceBreakers): string {
  const states = STATES.filter((state) => breakers.some(({ instances }) => instances[state] > 0));
  return `${resource} ${states.join(' ')} ${forced ? 'forced' : ''}`;
}
