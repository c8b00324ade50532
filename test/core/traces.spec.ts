import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { Sentinel } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';

const folder = join(__dirname, '../fixtures/traces');
const traces = readdirSync(folder)
  .filter((file) => file.endsWith('.json'))
  .map((file) => JSON.parse(readFileSync(join(folder, file), 'utf8')));

/** Plays a trace through `run`, and returns what became of each call beside what Java Sentinel did with it. */
async function replay({ start, rules, events }) {
  const clock = new ManualClock(start);
  const sentinel = new Sentinel({ clock, sampleCount: 2 });
  sentinel.loadRules(rules);
  const calls = [];
  const open = new Map();

  for (const event of events) {
    await clock.advance(start + event.t - clock.now());
    if (event.op === 'rules') sentinel.loadRules(event.rules);
    if (event.op === 'exit') open.get(event.id)?.(event.error);
    if (event.op !== 'enter') continue;

    const call = { t: event.t, java: event, outcome: undefined, waitMs: 0 };
    calls.push(call);
    const work = () => {
      call.outcome = 'pass';
      call.waitMs = clock.now() - start - event.t;
      if (event.id === undefined) return;
      return new Promise<void>((resolve, reject) =>
        open.set(event.id, (failed) => (failed ? reject(new Error('failed')) : resolve())),
      );
    };
    sentinel
      .run(event.resource, work, { ...event, cost: event.count })
      .catch((error) => (call.outcome ??= error.kind));
  }
  await clock.advance(60_000);
  return calls;
}

describe('decisions recorded from Java Sentinel 1.8.9', () => {
  it('has all the recordings', () => expect(traces).toHaveLength(46));

  it.each(traces.filter(({ exact }) => exact))('$name: $about', async (trace) => {
    const calls = await replay(trace);
    const differing = calls.filter(
      ({ java, outcome, waitMs }) => outcome !== java.expect || Math.abs(waitMs - (java.waitMs ?? 0)) > 1,
    );
    expect(differing.slice(0, 3)).toEqual([]);
  });

  // Java rounds each gap to a whole millisecond, which changes who gets a turn but not how many do.
  it.each(traces.filter(({ exact }) => !exact))('$name, by passes in each second: $about', async (trace) => {
    const calls = await replay(trace);
    const surplus = new Map();
    for (const { t, java, outcome } of calls) {
      const second = Math.floor((trace.start + t) / 1000);
      surplus.set(
        second,
        (surplus.get(second) ?? 0) + Number(outcome === 'pass') - Number(java.expect === 'pass'),
      );
    }
    const perSecond = [...surplus.values()];
    expect(Math.max(...perSecond.map(Math.abs))).toBeLessThanOrEqual(trace.tolerance.passPerSecond);
    expect(Math.abs(perSecond.reduce((a, b) => a + b))).toBeLessThanOrEqual(trace.tolerance.passTotal);
    expect(Math.max(...calls.map(({ waitMs }) => waitMs))).toBeLessThanOrEqual(
      (trace.rules.flow[0].maxQueueingTimeMs ?? 500) + 1,
    );
  });
});
