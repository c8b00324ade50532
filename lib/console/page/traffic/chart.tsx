import type { VNode } from 'preact';
import { useEffect, useRef, useState } from 'preact/hooks';
import uPlot from 'uplot';
import type { Figures, SecondFigures } from '../../api-types.js';
import { timeOfDay } from '../format.js';
import { Card, type Tone } from '../parts.js';

/** An app that has just started has less than five minutes to show. */
const SHORTEST_SECONDS = 60;
const HEIGHT = 190;
const FONT = '11px Inter, system-ui, sans-serif';

export interface Line {
  readonly field: keyof Figures;
  readonly label: string;
  readonly tone: Tone;
  readonly isFilled?: boolean;
  readonly isDashed?: boolean;
}

interface Props {
  readonly title: string;
  readonly lines: readonly Line[];
  readonly seconds: readonly SecondFigures[];
  readonly format: (value: number) => string;
}

/** The legend gives the values under the pointer, or else those of the last second. */
export function Chart({ title, lines, seconds, format }: Props): VNode {
  const holder = useRef<HTMLDivElement>(null);
  const plot = useRef<uPlot | null>(null);
  const [pointedAt, setPointedAt] = useState<number | null>(null);

  useEffect(() => {
    const element = holder.current!;
    const chart = new uPlot(optionsFor(element, lines, format, setPointedAt), [[]], element);
    const resizes = new ResizeObserver(() => chart.setSize({ width: element.clientWidth, height: HEIGHT }));
    resizes.observe(element);
    plot.current = chart;
    return () => {
      resizes.disconnect();
      chart.destroy();
    };
  }, []);

  useEffect(() => {
    const valuesOf = ({ field, isFilled }: Line): (number | null)[] => {
      const values = seconds.map((second) => second[field]);
      // A line that never leaves zero would only hide the others there.
      return isFilled || values.some(Boolean) ? values : values.map(() => null);
    };
    plot.current!.setData([seconds.map(({ atMs }) => atMs / 1000), ...lines.map(valuesOf)]);
  }, [seconds]);

  const second = seconds.at(pointedAt ?? -1);
  return (
    <Card title={title} hint={pointedAt !== null && second ? timeOfDay(second.atMs) : undefined}>
      <div class="chart" ref={holder} role="img" aria-label={`${title} over the last five minutes`} />
      <ul class="legend">
        {lines.map(({ field, label, tone }) => (
          <li key={field} class={tone}>
            <i class="dot" />
            {label} <b>{second?.[field] == null ? '–' : format(second[field])}</b>
          </li>
        ))}
      </ul>
    </Card>
  );
}

function optionsFor(
  element: HTMLElement,
  lines: readonly Line[],
  format: Props['format'],
  onPoint: (index: number | null) => void,
): uPlot.Options {
  // A canvas cannot use the style sheet's colours, so each drawing asks for them. That also follows a change of theme.
  const colour =
    (name: string, alpha = 1) =>
    (): string => {
      element.style.color = `color-mix(in srgb, var(--${name}) ${alpha * 100}%, transparent)`;
      return getComputedStyle(element).color;
    };
  const axis = { font: FONT, stroke: colour('muted'), ticks: { show: false } };
  return {
    width: element.clientWidth,
    height: HEIGHT,
    padding: [10, 14, 0, 0],
    legend: { show: false },
    cursor: { y: false, drag: { x: false }, points: { size: 6 } },
    hooks: { setCursor: [({ cursor }) => onPoint(cursor.idx ?? null)] },
    scales: {
      x: { range: (_chart, first, last) => [Math.min(first, last - SHORTEST_SECONDS), last] },
      y: { range: (_chart, _least, most) => [0, (most || 1) * 1.1] },
    },
    axes: [
      {
        ...axis,
        size: 24,
        space: 80,
        incrs: [15, 30, 60, 120],
        grid: { show: false },
        values: (_chart, ticks, _axis, _space, step) =>
          ticks.map((at) => new Date(at * 1000).toTimeString().slice(0, step < 60 ? 8 : 5)),
      },
      {
        ...axis,
        size: 58,
        space: 36,
        grid: { stroke: colour('line'), width: 1 },
        values: (_chart, ticks) => ticks.map(format),
      },
    ],
    series: [
      {},
      ...lines.map(({ tone, isFilled, isDashed }) => ({
        stroke: colour(tone),
        fill: isFilled ? colour(tone, 0.13) : undefined,
        dash: isDashed ? [4, 3] : undefined,
        width: isFilled ? 1.5 : 1,
        // A second with no neighbours has no line to show it.
        points: { show: false, size: 3, width: 0, fill: colour(tone), filter: loneSeconds },
      })),
    ],
  };
}

function loneSeconds({ data }: uPlot, line: number): number[] {
  const values = Array.from<number | null | undefined>(data[line] ?? []);
  return values.flatMap((value, at) =>
    value != null && values[at - 1] == null && values[at + 1] == null ? [at] : [],
  );
}
