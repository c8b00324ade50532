import { ManualClock } from 'nestjs-sentinel/testing';
import { Patience } from '../../lib/redis/patience.js';

it.each([1, 2, 4, 5, 100, 400])(
  'a deadline of %d ms ends on time, though no timer is under 1 ms',
  async (ms) => {
    const clock = new ManualClock();
    const schedule = (atMs, callback) => clock.schedule(Math.max(atMs, clock.now() + 1), callback);
    const endedAt = [];

    new Patience({ now: () => clock.now(), schedule }, ms).watch(ms, () => endedAt.push(clock.now()));
    await clock.advance(10 * ms);

    expect(endedAt).toEqual([ms]);
  },
);
