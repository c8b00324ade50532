import { SCENE_SECONDS, type Scene } from './scenes.js';

const TICKS_IN_SECOND = 10;

/** Offered against admitted calls: a bar for each second, and under them a mark for each 100 ms. */
export function chart({ title, resource, sendAtMs }: Scene, admittedAtMs: readonly number[]): string {
  const offered = countInSlices(sendAtMs, 1);
  const admitted = countInSlices(admittedAtMs, 1);
  const bars = offered.map((calls, second) => {
    const passed = admitted[second] ?? 0;
    const bar = '█'.repeat(passed).padEnd(calls, '░');
    return `  ${second} s  ${String(calls).padStart(2)} offered  ${String(passed).padStart(2)} admitted  ${bar}`.trimEnd();
  });
  return [
    `${title}  (${resource})`,
    ...bars,
    `  offered   ${timeline(sendAtMs)}`,
    `  admitted  ${timeline(admittedAtMs)}`,
  ].join('\n');
}

function timeline(timesMs: readonly number[]): string {
  const marks = countInSlices(timesMs, TICKS_IN_SECOND).map((calls) => (calls > 9 ? '#' : calls || '·'));
  return marks.join('');
}

function countInSlices(timesMs: readonly number[], slicesInSecond: number): number[] {
  const sliceOf = (timeMs: number): number => Math.floor((timeMs * slicesInSecond) / 1000);
  return Array.from(
    { length: SCENE_SECONDS * slicesInSecond },
    (_, slice) => timesMs.filter((timeMs) => sliceOf(timeMs) === slice).length,
  );
}
