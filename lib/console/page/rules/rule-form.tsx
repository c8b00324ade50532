import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import type { Change, LayeredRule, Layers, PlainRule, RuleKind, Status } from '../../api-types.js';
import { api, ApiFailure } from '../api.js';
import { useAction, useLoad } from '../hooks.js';
import { Alert, Badge } from '../parts.js';
import { ChangeDetails } from '../views/changes.js';
import { describeRule, KIND_NAMES } from './describe-rule.js';
import { EditScope } from './edit-scope.js';
import { Field, RESOURCE_NAMES } from './field.js';
import { draftFrom, fieldsFor, ruleFrom } from './form-fields.js';
import { check, isSame, OWN_LAYER, ruleChangesSince, saveEdit } from './own-layer.js';
import { HELP, KINDS } from './schema.js';

/** `etag` and `revision` are those of the console's layer when the form was opened. */
export interface Editing extends Omit<Layers, 'rules'> {
  readonly original?: LayeredRule;
  readonly resource?: string;
}

interface Props {
  readonly editing: Editing;
  /** Names to suggest. */
  readonly resources: readonly string[];
  readonly status: Status;
  /** The form stays open until this resolves, so that the next edit starts from this one. */
  readonly onSaved: () => Promise<void>;
  readonly onClose: () => void;
}

export function RuleForm({ editing, resources, status, onSaved, onClose }: Props): VNode {
  const { original, resource } = editing;
  const dialog = useRef<HTMLDialogElement>(null);
  const [kind, setKind] = useState<RuleKind>(original?.kind ?? 'flow');
  const [draft, setDraft] = useState<PlainRule>(original ? draftFrom(original.rule) : { resource });
  const [wasSubmitted, setSubmitted] = useState(false);
  const [conflict, setConflict] = useState<{ etag: string; changes: Change[] }>();
  const { run, error, isBusy } = useAction();
  const rule = ruleFrom(kind, draft);
  const { data: checked } = useLoad(
    () => check({ kind, rule }),
    JSON.stringify([kind, rule, conflict?.etag]),
  );
  const focus = (selector: string): void => dialog.current?.querySelector<HTMLElement>(selector)?.focus();
  useEffect(() => {
    dialog.current!.showModal();
    focus(original || resource ? '.fields input:not(#field-resource)' : '.fields input');
  }, []);

  const fields = fieldsFor(kind, draft);
  const problemOf = (name: string, label: string): string | undefined => {
    const problem = checked?.problems.find(({ field }) => field?.split('.')[0] === name);
    if (!problem || (!wasSubmitted && draft[name] === undefined)) return undefined;
    const [, position, part] = problem.field!.split('.');
    return `${part ? `The ${part} of value ${Number(position) + 1}` : label} ${problem.message}`;
  };

  const ownOriginal = original?.layer === OWN_LAYER ? original : undefined;
  const replaced = checked?.overrides.filter(
    ({ layer, rule }) => !(layer === OWN_LAYER && ownOriginal && isSame(ownOriginal, { kind, rule })),
  );
  const leavesOriginal =
    original &&
    !ownOriginal &&
    checked?.problems.length === 0 &&
    !replaced?.some(({ rule }) => isSame(original, { kind, rule }));

  const save = async (): Promise<void> => {
    setSubmitted(true);
    const { problems } = await check({ kind, rule });
    const misplaced = problems.find(({ field }) => !fields.some(({ name }) => name === field?.split('.')[0]));
    if (misplaced) throw new Error(`${misplaced.field ?? 'The rule'} ${misplaced.message}`);
    if (problems.length > 0) return focus(`#field-${problems[0]!.field!.split('.')[0]}`);
    if (
      kind === 'system' &&
      !fields.some(({ name, control }) => control === 'number' && rule[name] !== undefined)
    ) {
      throw new Error('Set at least one limit.');
    }
    try {
      await saveEdit(conflict?.etag ?? editing.etag, ownOriginal, { kind, rule });
      await onSaved();
      dialog.current?.close();
    } catch (failure) {
      if (!(failure instanceof ApiFailure && failure.status === 412)) throw failure;
      const { etag } = await api<Layers>('rules/layers');
      setConflict({ etag, changes: await ruleChangesSince(editing.revision) });
      throw new Error(`${failure.message} Save again if your edit still stands.`, { cause: failure });
    }
  };

  return (
    <dialog ref={dialog} onClose={onClose} aria-labelledby="form-title">
      <form
        onSubmit={(event) => {
          event.preventDefault();
          run(save);
        }}
      >
        <header>
          <h2 id="form-title">
            {!original ? 'Add a rule' : ownOriginal ? 'Edit a rule' : 'Override a rule'}
          </h2>
          {original ? (
            <Badge>{KIND_NAMES[kind]}</Badge>
          ) : (
            <span class="segments" role="group" aria-label="Kind of rule">
              {KINDS.map((each) => (
                <button
                  key={each}
                  type="button"
                  aria-pressed={each === kind}
                  onClick={() => {
                    setKind(each);
                    setDraft({ resource: draft.resource });
                    setSubmitted(false);
                  }}
                >
                  {KIND_NAMES[each]}
                </button>
              ))}
            </span>
          )}
        </header>
        <div class="fields">
          {fields.map((field) => (
            <Field
              key={field.name}
              field={field}
              help={HELP[kind][field.name]}
              value={draft[field.name]}
              problem={problemOf(field.name, field.label)}
              onChange={(value) => setDraft((last) => ({ ...last, [field.name]: value }))}
            />
          ))}
          <datalist id={RESOURCE_NAMES}>
            {resources.map((name) => (
              <option key={name} value={name} />
            ))}
          </datalist>
        </div>
        <footer>
          {replaced?.map(({ layer, rule }) => (
            <p class="note">
              Replaces <Badge>{layer}</Badge> {describeRule(kind, rule)}
            </p>
          ))}
          {leavesOriginal && (
            <p class="note warns">
              This does not replace the rule that you started from, which stays in force beside it.
            </p>
          )}
          {checked?.warning && (
            <p class="note warns">
              {fields.find(({ name }) => name === checked.warning?.field)?.label} {checked.warning.message}.
            </p>
          )}
          <EditScope status={status} />
          <Alert>{error}</Alert>
          {conflict && (
            <ol class="note others-changes" tabIndex={0} aria-label="Changes since you opened this form">
              {conflict.changes.map((change) => (
                <li key={change.revision}>
                  <ChangeDetails change={change} />
                </li>
              ))}
            </ol>
          )}
          <div class="tools">
            <button type="button" onClick={() => dialog.current!.close()}>
              Cancel
            </button>
            <button class="primary" aria-busy={isBusy}>
              Save
            </button>
          </div>
        </footer>
      </form>
    </dialog>
  );
}
