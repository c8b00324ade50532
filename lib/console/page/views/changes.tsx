import type { VNode } from 'preact';
import type { Change, ChangedRule, Status } from '../../api-types.js';
import { api } from '../api.js';
import { counted, dateAndTime } from '../format.js';
import { useLoad } from '../hooks.js';
import { Badge, Card, Empty } from '../parts.js';
import { describeRule, targetOf } from '../rules/describe-rule.js';
import { EditScope } from '../rules/edit-scope.js';

export function Changes({ status }: { status: Status }): VNode {
  const { data: changes } = useLoad(() => api<Change[]>('changes'), 'changes', 2000);
  return (
    <Card title="Changes" hint="the latest made here; the app’s log has them all">
      <EditScope status={status} />
      {changes?.length === 0 && <Empty>Nothing has been changed in the console.</Empty>}
      <ol class="rows">
        {changes?.map((change) => (
          <li key={change.revision}>
            <ChangeDetails change={change} />
          </li>
        ))}
      </ol>
    </Card>
  );
}

export function ChangeDetails({ change }: { change: Change }): VNode {
  const { atMs, by, before, after, unlisted, breakers } = change;
  const line =
    (side: 'before' | 'after') =>
    ({ kind, layer, rule }: ChangedRule): VNode => (
      <span class="difference">
        <Badge tone={side === 'after' ? 'passed' : 'refused'}>{side}</Badge>
        <span class="name">{targetOf(rule)}</span> {describeRule(kind, rule)}
        {rule.enabled === false && ' (off)'}
        {rule.dryRun === true && ' (dry run)'} <span class="muted">· {layer}</span>
      </span>
    );
  return (
    <span>
      <small>
        {dateAndTime(atMs)} · by {by}
      </small>
      {before.map(line('before'))}
      {after.map(line('after'))}
      {unlisted > 0 && <small>and {counted(unlisted, 'more rule')}</small>}
      {breakers.map(({ resource, before, after }) => (
        <span class="difference">
          <Badge tone="queued">breaker</Badge>
          <span class="name">{resource}</span> {before} → {after}
        </span>
      ))}
    </span>
  );
}
