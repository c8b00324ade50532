import { AsyncLocalStorage } from 'node:async_hooks';
import { admittedOf, setUp } from './machine.js';

const RULES = [{ maxQueueDelayMs: 100 }];

describe('maxQueueDelayMs, on one batch', () => {
  it('refuses the calls that have waited too long, and starts afresh in the next turn', async () => {
    const { machine, call } = setUp(RULES);
    expect(admittedOf(200, () => call(2))).toBe(51);
    await machine.turn();
    expect(admittedOf(200, () => call(2))).toBe(51);
  });

  it('lets prioritized calls wait twice as long', () => {
    const { call } = setUp(RULES);
    admittedOf(200, () => call(2));
    expect(admittedOf(200, () => call(2, { prioritized: true }))).toBe(50);
  });

  it('does not judge a screened call again after slow guards', () => {
    const { machine, sentinel, call } = setUp(RULES);
    expect(sentinel.shed(undefined)).toBeUndefined();
    machine.work(500);
    expect([call(0, { screened: true }), call()]).toEqual([true, false]);
  });

  it('follows a changed limit', () => {
    const { sentinel, call } = setUp(RULES);
    sentinel.loadRules({ system: [{ maxQueueDelayMs: 20 }] });
    expect(admittedOf(200, () => call(2))).toBe(11);
  });

  it('times turns outside the async context of the call that began it', async () => {
    const { machine, call } = setUp(RULES);
    const storage = new AsyncLocalStorage();
    storage.run('request', call);
    const stores = [];
    machine.signals.loopBusyMs.mockImplementation(() => stores.push(storage.getStore()));
    await machine.turn();
    expect(stores).toEqual([undefined]);
  });

  it.each([
    ['calls have stopped', 100, () => {}],
    ['the engine has closed', 1, (sentinel) => sentinel.close()],
  ])('stops timing turns once %s', async (_, turns, stop) => {
    const { machine, sentinel, call } = setUp(RULES);
    call();
    await stop(sentinel);
    for (let i = 0; i < turns; i++) await machine.turn();
    machine.signals.loopBusyMs.mockClear();
    await machine.turn();
    expect(machine.signals.loopBusyMs).not.toHaveBeenCalled();
  });
});

describe('maxQueueDelayMs, over many turns', () => {
  /**
   * Evenly spaced calls of 2 ms. Each turn reads all that have come. `deferred` leaves their work to the next turn,
   * as an `await` does.
   */
  async function serve({ machine, call }, { perMs, ms, deferred = false, backgroundMs = 0, vip = 0 }) {
    const seen = { offered: 0, refused: 0, refusedVips: 0, longestTurnMs: 0 };
    const beganAt = machine.now();
    for (let pending = 0; machine.now() < beganAt + ms;) {
      const turnBeganAt = machine.now();
      machine.work(2 * pending + backgroundMs);
      pending = 0;
      for (const due = (machine.now() - beganAt) * perMs; seen.offered < due; seen.offered++) {
        const prioritized = vip > 0 && seen.offered % vip === 0;
        if (call(deferred ? 0 : 2, { prioritized })) pending += Number(deferred);
        else seen[prioritized ? 'refusedVips' : 'refused']++;
      }
      seen.longestTurnMs = Math.max(seen.longestTurnMs, machine.now() - turnBeganAt);
      await machine.turn(machine.now() === turnBeganAt && pending === 0 ? 1 : 0);
    }
    return {
      ...seen,
      goodput: (2 * (seen.offered - seen.refused - seen.refusedVips)) / (machine.now() - beganAt),
    };
  }

  describe.each([{ deferred: false }, { deferred: true }])(
    'with deferred work: $deferred',
    ({ deferred }) => {
      it.each([3, 10])('keeps turns short and the loop busy at %d times its capacity', async (times) => {
        const made = setUp(RULES);
        await serve(made, { perMs: times / 2, ms: 2000, deferred });
        const { goodput, longestTurnMs } = await serve(made, { perMs: times / 2, ms: 5000, deferred });
        expect(goodput).toBeGreaterThan(0.97);
        expect(longestTurnMs).toBeLessThanOrEqual(110);
      });

      it.each([2, 2.5, 3, 3.5, 4])('catches a sudden overload of %d times its capacity', async (times) => {
        const longest = [];
        // It begins at each point of a period.
        for (const ms of [1000, 1030, 1060]) {
          const made = setUp(RULES);
          await serve(made, { perMs: 0.35, ms, deferred });
          longest.push((await serve(made, { perMs: times / 2, ms: 3000, deferred })).longestTurnMs);
        }
        expect(Math.max(...longest)).toBeLessThanOrEqual(110);
      });

      it('refuses nothing at 0.9 of its capacity, before an overload or soon after', async () => {
        const made = setUp(RULES);
        expect(await serve(made, { perMs: 0.45, ms: 3000, deferred })).toMatchObject({ refused: 0 });
        await serve(made, { perMs: 1.5, ms: 3000, deferred });
        await serve(made, { perMs: 0.45, ms: 500, deferred });
        expect(await serve(made, { perMs: 0.45, ms: 3000, deferred })).toMatchObject({ refused: 0 });
      });

      it('refuses no prioritized call while others can go', async () => {
        const made = setUp(RULES);
        await serve(made, { perMs: 1.5, ms: 2000, deferred, vip: 10 });
        const { refused, refusedVips } = await serve(made, { perMs: 1.5, ms: 5000, deferred, vip: 10 });
        expect(refused).toBeGreaterThan(4000);
        expect(refusedVips).toBe(0);
      });

      it('refuses nothing beside a background job that never lets the loop sleep', async () => {
        const load = { perMs: 0.1, ms: 10_000, deferred, backgroundMs: 40 };
        expect(await serve(setUp(RULES), load)).toMatchObject({ refused: 0 });
      });

      it('holds a lone stall against no later call', async () => {
        const made = setUp(RULES);
        await serve(made, { perMs: 0.2, ms: 1000, deferred });
        made.machine.work(2000);
        expect(await serve(made, { perMs: 0.2, ms: 1000, deferred })).toMatchObject({ refused: 0 });
      });

      it('holds a lone stall against no later call, beside a background job', async () => {
        const made = setUp(RULES);
        const load = { perMs: 0.2, deferred, backgroundMs: 30 };
        const refused = [];
        // The stall falls at each point of a period.
        for (const ms of [1500, 1550, 1600]) {
          await serve(made, { ...load, ms });
          made.machine.work(2000);
          refused.push((await serve(made, { ...load, ms: 1500 })).refused);
        }
        expect(refused).toEqual([0, 0, 0]);
      });

      it.each([
        ['dearer calls', { perMs: 0.35 }, 0],
        ['dearer calls and a stall', { perMs: 0.35 }, 60],
        ['calls beside a background job', { perMs: 0.2, backgroundMs: 40 }, 40],
      ])('admits a burst of cheap calls after %s', async (_, load, stallMs) => {
        const made = setUp(RULES);
        await serve(made, { ...load, ms: 3000, deferred });
        made.machine.work(stallMs);
        expect(admittedOf(500, () => made.call())).toBe(500);
      });

      it('holds old stalls against no later burst', async () => {
        const made = setUp(RULES);
        await serve(made, { perMs: 0.1, ms: 900, deferred, backgroundMs: 300 });
        await made.machine.turn(60_000);
        expect(admittedOf(40, () => made.call(2))).toBe(40);
      });
    },
  );

  function setUpBatches() {
    const made = setUp(RULES);
    /** A batch whose work, and `jobMs` more, is done in the next turn. Returns how many it admitted. */
    const batch = async (calls, costMs, jobMs = 0) => {
      const admitted = admittedOf(calls, () => made.call());
      await made.machine.turn();
      made.machine.work(admitted * costMs + jobMs);
      return admitted;
    };
    return { ...made, batch };
  }

  describe('after a calm second of 2 ms calls', () => {
    async function calm() {
      const made = setUpBatches();
      await serve(made, { perMs: 0.35, ms: 1000, deferred: true });
      return made;
    }

    it.each([
      [48, 2],
      [90, 1],
      [200, 0.2],
    ])('refuses none of %d clients that keep coming back for %d ms each', async (clients, costMs) => {
      const { batch } = await calm();
      for (let round = 0; round < 30; round++) expect(await batch(clients, costMs)).toBe(clients);
    });

    it('holds a batch to the limit after turns that grew and then stayed just under it', async () => {
      const { batch } = await calm();
      for (const calls of [15, 45, 45, 45, 45]) expect(await batch(calls, 2)).toBe(calls);
      expect(await batch(150, 2)).toBeLessThanOrEqual(55);
    });

    it('does not hold a burst of cheap calls against those that follow a later job', async () => {
      const made = await calm();
      await made.batch(500, 0.02);
      await serve(made, { perMs: 0.25, ms: 200, deferred: true });
      await made.batch(1, 2, 30);
      expect(await made.batch(10, 2)).toBe(10);
    });

    it('admits a burst of cheap calls while the backlog of a job is shrinking', async () => {
      const { batch } = await calm();
      await batch(1, 2, 60);
      await batch(20, 2);
      expect(await batch(400, 0.02)).toBe(400);
    });
  });

  it.each([
    ['between batches', true],
    ['within a batch', false],
  ])('does not take a recurring job %s for the cost of calls', async (_, isBetween) => {
    const made = setUpBatches();
    const refused = [];
    for (let round = 0; round < 20; round++) {
      await serve(made, { perMs: 0.12, ms: 60, deferred: true });
      if (!isBetween) made.call();
      made.machine.work(90);
      refused.push(11 - (await made.batch(11, 0, 50)));
      refused.push(30 - (await made.batch(30, 0)));
    }
    expect(refused).toEqual(Array(40).fill(0));
  });
});
