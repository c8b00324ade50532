import type { ComponentChildren, VNode } from 'preact';
import { useState } from 'preact/hooks';
import { withQuery } from './api.js';
import { amount } from './format.js';

export type Tone = 'passed' | 'refused' | 'queued' | 'errors' | 'dry' | 'p50' | 'p99' | 'accent' | 'muted';

export function Card(props: {
  title: string;
  hint?: string;
  tools?: ComponentChildren;
  children: ComponentChildren;
}): VNode {
  return (
    <section class="card" aria-label={props.title}>
      <header>
        <h2>{props.title}</h2>
        {props.hint && <span class="muted">{props.hint}</span>}
        {props.tools && <div class="tools">{props.tools}</div>}
      </header>
      {props.children}
    </section>
  );
}

export function Badge({ tone = 'muted', children }: { tone?: Tone; children: ComponentChildren }): VNode {
  return <span class={`badge ${tone}`}>{children}</span>;
}

export function Empty({ children }: { children: ComponentChildren }): VNode {
  return <p class="empty">{children}</p>;
}

export function Alert({ children }: { children?: ComponentChildren }): VNode | null {
  return children ? (
    <p class="alert" role="alert">
      {children}
    </p>
  ) : null;
}

export function ResourceLink({ name }: { name: string }): VNode {
  const [, method, rest = name] = /^([A-Z]+)( \/.*)$/s.exec(name) ?? [];
  return (
    <a class="name" href={withQuery('#/resource', { name })}>
      {method && <span class="method">{method}</span>}
      {rest}
    </a>
  );
}

/** A number that takes its colour only when it is not zero. */
export function Amount({ value, tone }: { value: number; tone?: Tone }): VNode {
  return <span class={value === 0 ? 'zero' : `amount ${tone ?? ''}`}>{amount(value)}</span>;
}

/** Passed and refused calls side by side, on a scale that ends at `most`. */
export function Bar({ passed, refused, most }: { passed: number; refused: number; most: number }): VNode {
  const width = (value: number): { width: string } => ({ width: `${(100 * value) / (most || 1)}%` });
  return (
    <span class="bar" aria-hidden="true">
      <i class="passed" style={width(passed)} />
      <i class="refused" style={width(refused)} />
    </span>
  );
}

export function mostCalls(rows: readonly { passed: number; refused: number }[]): number {
  return rows.reduce((most, { passed, refused }) => Math.max(most, passed + refused), 0);
}

/** Searches a list and shows one page of it, which keeps a list of any length quick to draw. */
export function useListing<Item>(
  items: readonly Item[],
  noun: string,
  textOf: (item: Item) => string,
  pageSize = 25,
): { shown: Item[]; search: VNode; pager: VNode | null } {
  const [query, setQuery] = useState('');
  const [wantedPage, setPage] = useState(0);
  const words = query.toLowerCase().split(/\s+/).filter(Boolean);
  const found = items.filter((item) => words.every((word) => textOf(item).toLowerCase().includes(word)));
  const lastPage = Math.max(Math.ceil(found.length / pageSize) - 1, 0);
  const page = Math.min(wantedPage, lastPage);
  const shown = found.slice(page * pageSize, (page + 1) * pageSize);

  const search = (
    <input
      type="search"
      aria-label={`Search ${noun}`}
      placeholder={`Search ${noun}`}
      value={query}
      onInput={({ currentTarget }) => {
        setQuery(currentTarget.value);
        setPage(0);
      }}
    />
  );
  if (found.length === 0 && items.length > 0)
    return { shown, search, pager: <Empty>No {noun} match.</Empty> };
  const pager = (
    <footer class="pager">
      <span class="muted">
        {amount(page * pageSize + 1)}–{amount(page * pageSize + shown.length)} of {amount(found.length)}
      </span>
      <button disabled={page === 0} onClick={() => setPage(page - 1)}>
        Previous
      </button>
      <button disabled={page === lastPage} onClick={() => setPage(page + 1)}>
        Next
      </button>
    </footer>
  );
  return { shown, search, pager: lastPage > 0 ? pager : null };
}

export function Logo(): VNode {
  return (
    <span class="logo">
      <svg viewBox="0 0 24 24" aria-hidden="true">
        <path d="M12 1 3 5v7c0 5 4 9 9 11 5-2 9-6 9-11V5z" />
        <path d="M6.5 12.5h2.7l1.8-4.5 2.2 8 1.6-3.5h2.7" />
      </svg>
      <span>Sentinel</span>
    </span>
  );
}
