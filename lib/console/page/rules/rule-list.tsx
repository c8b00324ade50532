import type { VNode } from 'preact';
import { useMemo, useState } from 'preact/hooks';
import type { LayeredRule, Layers, ResourceFigures, Status } from '../../api-types.js';
import { api, withQuery } from '../api.js';
import { amount } from '../format.js';
import { useAction, useLoad } from '../hooks.js';
import { Alert, Badge, Card, Empty, ResourceLink, useListing } from '../parts.js';
import { describeRule, KIND_NAMES, targetOf } from './describe-rule.js';
import { EditScope } from './edit-scope.js';
import { download, OWN_LAYER, saveEdit } from './own-layer.js';
import { RuleForm, type Editing } from './rule-form.js';

/** The rules of one resource, or of all. A rule that is replaced is shown under the one that replaces it. */
export function RuleList({ resource, status }: { resource?: string; status: Status }): VNode | null {
  const { data, reload } = useLoad(
    () => api<Layers>(withQuery('rules/layers', { resource })),
    status.rulesTag,
  );
  const { data: known } = useLoad(resourceNames, 'resources');
  const [editing, setEditing] = useState<Editing>();
  const { run, error } = useAction();
  const standing = useMemo(() => standingOf(data?.rules ?? []), [data]);
  const { shown, search, pager } = useListing(standing, 'rules', ({ text }) => text);
  if (data === undefined) return null;

  const { etag, revision, rules } = data;
  const edits = rules.filter(isOwn);
  const actionsFor = (listed: LayeredRule): VNode => {
    const { rule, overrides, keyIsFunction, state } = listed;
    const save = (...edit: [LayeredRule | undefined, LayeredRule?]): void =>
      run(() => saveEdit(etag, ...edit).finally(reload));
    return (
      <span class="tools">
        {!keyIsFunction && (
          <button onClick={() => setEditing({ etag, revision, original: listed })}>
            {isOwn(listed) ? 'Edit' : 'Override'}
          </button>
        )}
        {isOwn(listed) && (
          <button onClick={() => save(listed)}>{overrides.length > 0 ? 'Revert' : 'Remove'}</button>
        )}
        {!isOwn(listed) && state === 'in-force' && rule.dryRun !== true && (
          <button onClick={() => save(undefined, { ...listed, rule: { ...rule, enabled: false } })}>
            Turn off
          </button>
        )}
      </span>
    );
  };

  const tools = (
    <>
      {resource === undefined && (
        <>
          {search}
          <button disabled={edits.length === 0} onClick={() => download('sentinel-edits.json', edits)}>
            Export edits
          </button>
          <button onClick={() => download('sentinel-rules.json', rules)}>Export all</button>
        </>
      )}
      <button class="primary" onClick={() => setEditing({ etag, revision, resource })}>
        Add rule
      </button>
    </>
  );
  return (
    <Card title="Rules" hint={amount(standing.length)} tools={tools}>
      <EditScope status={status} />
      <Alert>{error}</Alert>
      {standing.length === 0 && <Empty>No rules yet.</Empty>}
      <ul class="rows" onClickCapture={ignoreSecondClick}>
        {shown.map(({ listed, text }) => (
          <li key={text} class="wraps">
            <Summary listed={listed} viewed={resource} known={known} />
            {actionsFor(listed)}
          </li>
        ))}
      </ul>
      {pager}
      {editing && (
        <RuleForm
          editing={editing}
          resources={[...(known ?? [])]}
          status={status}
          onSaved={reload}
          onClose={() => setEditing(undefined)}
        />
      )}
    </Card>
  );
}

function Summary({
  listed,
  viewed,
  known,
}: {
  listed: LayeredRule;
  viewed?: string;
  known?: ReadonlySet<string>;
}): VNode {
  const { kind, rule, layer, state, overrides } = listed;
  const target = targetOf(rule);

  return (
    <span class="rule">
      <span class="kind">{KIND_NAMES[kind]}</span>
      <span>
        {target !== viewed && (
          <span class="target">
            {known?.has(target) ? <ResourceLink name={target} /> : <span class="name">{target}</span>}
          </span>
        )}
        <span class={state === 'off' ? 'struck' : undefined}>{describeRule(kind, rule)}</span>
        <Badge tone={isOwn(listed) ? 'accent' : 'muted'}>{layer}</Badge>
        {rule.dryRun === true && <Badge tone="dry">dry run</Badge>}
        {state === 'off' && <Badge tone="errors">off</Badge>}
        {overrides.toReversed().map((lower) => (
          <small>
            Overrides {lower.layer}: <s>{describeRule(kind, lower.rule)}</s>
          </small>
        ))}
      </span>
    </span>
  );
}

/** The first click of two moves the rows, so the second would land on another rule. */
function ignoreSecondClick(event: MouseEvent): void {
  if (event.detail > 1) event.stopPropagation();
}

async function resourceNames(): Promise<Set<string>> {
  return new Set((await api<ResourceFigures[]>('resources')).map(({ name }) => name));
}

function isOwn({ layer }: LayeredRule): boolean {
  return layer === OWN_LAYER;
}

/** The console's own rules come first. */
function standingOf(rules: readonly LayeredRule[]): { listed: LayeredRule; text: string }[] {
  return rules
    .filter(({ state }) => state !== 'replaced')
    .sort((a, b) => Number(isOwn(b)) - Number(isOwn(a)) || targetOf(a.rule).localeCompare(targetOf(b.rule)))
    .map((listed) => {
      const { kind, rule, layer } = listed;
      return { listed, text: `${targetOf(rule)} ${KIND_NAMES[kind]} ${layer} ${describeRule(kind, rule)}` };
    });
}
