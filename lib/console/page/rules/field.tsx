import type { VNode } from 'preact';
import type { FieldHelp } from '../../api-types.js';
import type { FormField } from './form-fields.js';

interface Props {
  readonly field: FormField;
  readonly help: FieldHelp['flow'][string] | undefined;
  readonly value: unknown;
  readonly problem: string | undefined;
  readonly onChange: (value: unknown) => void;
}

interface Exception {
  readonly object: string;
  readonly count: string | number;
}

export const RESOURCE_NAMES = 'resource-names';

/** A labelled control, with the schema's message beside it if there is one, and otherwise its description. */
export function Field({ field: { name, label, control }, help, value, problem, onChange }: Props): VNode {
  const id = `field-${name}`;
  const common = { id, 'aria-invalid': problem !== undefined, 'aria-describedby': `${id}-note` };
  const fallback = help?.default as string | number | undefined;
  const text = String((value as string | number | undefined) ?? '');

  let input: VNode;
  if (control === 'switch') {
    const checked = (value ?? help?.default) === true;
    input = <input {...common} type="checkbox" checked={checked} onChange={() => onChange(!checked)} />;
  } else if (control === 'exceptions') {
    input = <Exceptions id={id} items={(value ?? []) as Exception[]} onChange={onChange} />;
  } else if (typeof control === 'object') {
    input = (
      <select
        {...common}
        value={text || (fallback ?? Object.keys(control)[0])}
        onChange={(event) => onChange(event.currentTarget.value)}
      >
        {Object.entries(control).map(([choice, name]) => (
          <option key={choice} value={choice}>
            {name}
          </option>
        ))}
      </select>
    );
  } else {
    // Numbers are typed as text, so that it is the schema that judges them.
    input = (
      <input
        {...common}
        value={text}
        placeholder={fallback?.toString()}
        inputMode={control === 'number' && name !== 'paramIdx' ? 'decimal' : undefined}
        list={control === 'resource' ? RESOURCE_NAMES : undefined}
        autocomplete="off"
        autocapitalize="off"
        spellcheck={false}
        onInput={(event) => onChange(event.currentTarget.value)}
      />
    );
  }

  return (
    <div class={`field ${typeof control === 'string' ? control : ''}-field`}>
      <label id={`${id}-label`} for={id}>
        {label}
      </label>
      {input}
      <small id={`${id}-note`} class={problem ? 'problem' : undefined} aria-live="polite">
        {problem ?? help?.description}
      </small>
    </div>
  );
}

function Exceptions({
  id,
  items,
  onChange,
}: {
  id: string;
  items: Exception[];
  onChange: Props['onChange'];
}): VNode {
  const change = (at: number, part: Partial<Exception>): void =>
    onChange(items.with(at, { ...items[at]!, ...part }));
  return (
    <div class="exceptions" role="group" aria-labelledby={`${id}-label`}>
      {items.map(({ object, count }, at) => (
        <div>
          <input
            aria-label={`Value ${at + 1}`}
            placeholder="Value"
            value={object}
            onInput={(event) => change(at, { object: event.currentTarget.value })}
          />
          <input
            aria-label={`Count for value ${at + 1}`}
            placeholder="Count"
            inputMode="decimal"
            value={count}
            onInput={(event) => change(at, { count: event.currentTarget.value })}
          />
          <button
            type="button"
            aria-label={`Remove value ${at + 1}`}
            onClick={() => onChange(items.toSpliced(at, 1))}
          >
            Remove
          </button>
        </div>
      ))}
      <button type="button" onClick={() => onChange([...items, { object: '', count: '' }])}>
        Add a value
      </button>
    </div>
  );
}
