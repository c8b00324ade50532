import { options } from './options.js';
import { median, spread, type Samples } from './rounds.js';

export type Target = { readonly atLeast: number } | { readonly atMost: number };

/** Prints a heading and runs what belongs under it, unless `--only` leaves it out. */
export async function section(title: string, run: () => Promise<void>): Promise<void> {
  if (options.only !== undefined && !new RegExp(options.only, 'i').test(title)) return;
  console.log(`\n### ${title}`);
  await run();
}

export function note(text: string): void {
  console.log(`\n${text}`);
}

/** Prints a Markdown table, padded as Prettier pads it. */
export function table(header: readonly string[], rows: readonly (readonly string[])[]): void {
  const widths = header.map((_, i) => Math.max(3, ...[header, ...rows].map((row) => row[i]?.length ?? 0)));
  const line = (row: readonly string[]) =>
    `| ${widths.map((width, i) => (row[i] ?? '').padEnd(width)).join(' | ')} |`;
  note([header, widths.map((width) => '-'.repeat(width)), ...rows].map(line).join('\n'));
}

/** A number to three significant digits, or samples as their median ± spread. */
export function figure(value: number | Samples): string {
  const middle = middleOf(value);
  const size = Math.abs(middle);
  const decimals = size >= 100 || value === Math.round(middle) ? 0 : size >= 10 ? 1 : 2;
  const format = (number: number) =>
    number.toLocaleString('en-US', { minimumFractionDigits: decimals, maximumFractionDigits: decimals });
  return typeof value === 'number' ? format(value) : `${format(middle)} ± ${format(spread(value))}`;
}

/** Such as "≥ 2: met". Samples are judged by their median. */
export function verdict(value: number | Samples, target: Target, unit = ''): string {
  const middle = middleOf(value);
  const [sign, bound, met] =
    'atLeast' in target
      ? ['≥', target.atLeast, middle >= target.atLeast]
      : ['≤', target.atMost, middle <= target.atMost];
  return `${sign} ${figure(bound)}${unit}: ${met ? 'met' : '**missed**'}`;
}

function middleOf(value: number | Samples): number {
  return typeof value === 'number' ? value : median(value);
}
