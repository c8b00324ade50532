import {
  applyDecorators,
  Inject,
  Injectable,
  UnauthorizedException,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { of, retry } from 'rxjs';
import { Sentinel, SentinelResource, SkipSentinel } from 'nestjs-sentinel';
import { afterTest, Gate, inFlightIn, MODES, until } from '../../support/app.js';
import type { Client } from './clients.js';
import { WAYS } from './servers.js';

const one = [{ count: 1 }];
const queue = [{ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 60_000 }] as const;
const CASES = WAYS.flatMap((way) => MODES.map((protect) => ({ way, protect })));

@Injectable()
class Stock {
  @SentinelResource('stock')
  async count() {
    return { text: 'in stock' };
  }
}

describe.each(CASES)('$way.name, protect: $protect', ({ way, protect }) => {
  const [tooMany, forbidden, unavailable] = way.statuses;
  const nothing: MethodDecorator = () => {};

  /** Serves `Shop.act` behind a guard of the class, which signs the sender in. */
  async function serve(
    decorator,
    work: (id: string, stock: Stock) => unknown = (id) => ({ text: id }),
    options = {},
    classDecorator: ClassDecorator = () => {},
  ) {
    const signIn = (context) => {
      const data = way.dataIn(context.getArgs());
      if (data.id === 'intruder') throw new UnauthorizedException();
      data.user = data.id;
      return true;
    };
    const { onClass, onMethod, onId } = way;
    @classDecorator
    @onClass
    @UseGuards({ canActivate: signIn })
    class Shop {
      constructor(@Inject(Stock) private readonly stock: Stock) {}
      @onMethod
      @decorator
      act(@onId id: string) {
        return work(id, this.stock);
      }
    }
    const { app, clock, logs, connect } = await way.start(Shop, {
      providers: [Stock],
      options: { protect, ...options },
    });
    const sentinel: Sentinel = app.get(Sentinel);
    const client: Client = await connect();
    const results = async (...ids: string[]) => {
      const answers = [];
      for (const id of ids) answers.push(await client.act(id));
      return answers.map(({ text, code }) => text ?? code);
    };
    return {
      app,
      clock,
      logs,
      sentinel,
      client,
      connect,
      results,
      inFlight: () => inFlightIn(sentinel, way.resource),
    };
  }

  it("refuses with the transport's own error, counts each call once, and stays connected", async () => {
    const { client, clock, sentinel, logs, inFlight } = await serve(SentinelResource({ flowRules: one }));
    expect(await client.act('a')).toEqual({ text: 'a' });
    const refused = await client.act('b');
    expect(refused).toMatchObject({
      status: tooMany,
      code: 'SENTINEL_FLOW',
      retryAfterMs: expect.any(Number),
    });

    await clock.advance(refused.retryAfterMs);
    expect(await client.act('c')).toEqual({ text: 'c' });
    await until(() => inFlight() === 0);
    expect(sentinel.resource(way.resource).totals).toMatchObject({
      passed: 2,
      errors: 0,
      refused: { flow: 1 },
    });
    expect(logs).toEqual([]);
  });

  it('answers with the fallback and the blockHandler, and opens a breaker', async () => {
    const decorator = SentinelResource({
      degradeRules: [{ grade: 'error-count', count: 1, minRequestAmount: 2, timeWindow: 5 }],
      fallback: (error, id) => ({ text: `${error.message} for ${id}` }),
      blockHandler: (block, id) => of({ text: `${block.kind} for ${id}` }),
    });
    const { results } = await serve(decorator, () => Promise.reject(new Error('down')));
    expect(await results('a', 'b', 'c')).toEqual(['down for a', 'down for b', 'degrade for c']);
  });

  it('queues, and then follows an Observable to its end', async () => {
    const work = jest.fn((id) => of({ text: id }));
    const { client, clock, inFlight } = await serve(SentinelResource({ flowRules: queue }), work);
    await client.act('a');
    await until(() => inFlight() === 0);
    const queued = client.act('b');
    await until(() => inFlight() === 1);
    await clock.advance(999);
    expect(work).toHaveBeenCalledTimes(1);
    await clock.advance(1);
    expect(await queued).toEqual({ text: 'b' });
    await until(() => inFlight() === 0);
  });

  it('drops the queued call of a client that leaves, and keeps the running one in its slot', async () => {
    const gate = new Gate();
    const { client, clock, inFlight } = await serve(SentinelResource({ flowRules: queue }), () =>
      gate.wait(),
    );
    afterTest(() => gate.open());
    void client.act('running');
    await until(() => gate.arrived);
    void client.act('queued');
    await until(() => inFlight() === 2);

    client.leave();
    await until(() => inFlight() < 2);
    await clock.advance(5000);
    expect([gate.arrived, inFlight()]).toEqual([1, 1]);
    gate.open();
    await until(() => inFlight() === 0);
  });

  it.each(['key', 'paramIdx'])('limits each value of a %s, and no value is a value too', async (by) => {
    const rule = by === 'key' ? { key: `${way.dataPath}.id` } : { paramIdx: 0 };
    const { results } = await serve(SentinelResource({ paramFlowRules: [{ ...rule, count: 1 }] }), () => ({
      text: 'ok',
    }));
    const refused = 'SENTINEL_PARAM';
    expect(await results('a', 'a', 'b', undefined, undefined)).toEqual(['ok', refused, 'ok', 'ok', refused]);
  });

  it("knows the client's address", async () => {
    const paramFlowRules = [{ key: 'ip', count: 0, paramFlowItemList: [{ object: '127.0.0.1', count: 1 }] }];
    const { results } = await serve(SentinelResource({ paramFlowRules }));
    expect(await results('a', 'b')).toEqual(['a', 'SENTINEL_PARAM']);
  });

  it('takes the origin from what a guard has set, and carries origin and context into a provider', async () => {
    const decorator = SentinelResource({
      authorityRules: [{ strategy: 'deny', limitApp: 'banned' }],
      blockHandler: () => ({ text: 'not for the banned' }),
    });
    const flow = [
      { resource: 'stock', count: 0, limitApp: 'free', strategy: 'chain', refResource: way.resource },
    ];
    const options = { origin: `${way.dataPath}.user`, rules: { flow } };
    const { client, results } = await serve(decorator, (_, stock) => stock.count(), options);
    expect(await client.act('banned')).toMatchObject({ status: forbidden, code: 'SENTINEL_AUTHORITY' });
    expect(await results('pro', 'free')).toEqual(['in stock', 'SENTINEL_FLOW']);
  });

  it.each([
    ['an undecorated', nothing],
    ['a skipped', SkipSentinel()],
  ])("reports a provider's refusal from %s entry point", async (_, decorator) => {
    const rules = { flow: [{ resource: 'stock', count: 1 }] };
    const { client } = await serve(decorator, (_, stock) => stock.count(), { rules });
    await client.act('a');
    expect(await client.act('b')).toMatchObject({
      status: tooMany,
      code: 'SENTINEL_FLOW',
      retryAfterMs: expect.any(Number),
    });
  });

  it('applies a rule that names an undecorated entry point, or says that it does not', async () => {
    const { results, logs } = await serve(nothing, undefined, {
      rules: { flow: [{ resource: way.resource, count: 1 }] },
    });
    expect({ results: await results('a', 'b'), logs }).toEqual(
      protect === 'all'
        ? { results: ['a', 'SENTINEL_FLOW'], logs: [] }
        : { results: ['a', 'b'], logs: [expect.stringContaining(`"${way.resource}": no such resource`)] },
    );
  });

  it('sheds for a system rule, counting each call once', async () => {
    const { client, results } = await serve(SentinelResource(), undefined, {
      rules: { system: [{ qps: 2 }] },
    });
    expect(await results('a', 'b')).toEqual(['a', 'b']);
    expect(await client.act('c')).toMatchObject({ status: unavailable, code: 'SENTINEL_SYSTEM' });
  });

  it('leaves a skipped entry point alone', async () => {
    const rules = { system: [{ qps: 0 }], flow: [{ resource: '*', count: 0 }] };
    const { results } = await serve(SkipSentinel(), undefined, { rules });
    expect(await results('a', 'b')).toEqual(['a', 'b']);
  });

  it('counts, with beforeGuards, what a guard refuses, and frees its slot', async () => {
    const paramFlowRules = [{ key: 'ip', count: 2, durationInSec: 900, countOnly: 'failures' }] as const;
    const { client, connect, results, clock, sentinel, inFlight } = await serve(
      SentinelResource({ beforeGuards: true, paramFlowRules }),
    );
    expect(await results('a', 'a', 'a')).toEqual(['a', 'a', 'a']);

    const intruder: Client = await connect();
    for (const passed of [4, 5]) {
      void intruder.act('intruder');
      await until(() => sentinel.resource(way.resource).totals.passed === passed);
    }
    await clock.advance(5000);
    await until(() => inFlight() === 0);
    expect((await client.act('a')).code).toBe('SENTINEL_PARAM');
  });

  it('gives a provider the signed-in origin, though beforeGuards has read one before', async () => {
    const origin = (_, context) => way.dataIn(context.getArgs()).user ?? 'anonymous';
    const rules = { authority: [{ resource: 'stock', strategy: 'allow', limitApp: 'ann' }] };
    const early = SentinelResource({ beforeGuards: true });
    const { results } = await serve(early, (_, stock) => stock.count(), { origin, rules });
    expect(await results('ann', 'bob')).toEqual(['in stock', 'SENTINEL_AUTHORITY']);
  });

  it("lets no retry by the class's interceptor get past a refusal", async () => {
    const retrying = UseInterceptors({ intercept: (_, next) => next.handle().pipe(retry(1)) });
    const onClass = applyDecorators(retrying, SentinelResource({ flowRules: one }));
    const { results, inFlight } = await serve(nothing, undefined, {}, onClass);
    expect(await results('a', 'b')).toEqual(['a', 'SENTINEL_FLOW']);
    await until(() => inFlight() === 0);
  });

  it("takes an interceptor's retry for the same call", async () => {
    const retrying = UseInterceptors({ intercept: (_, next) => next.handle().pipe(retry(1)) });
    const alone = SentinelResource({ flowRules: [{ grade: 'concurrency', count: 1 }] });
    const work = jest.fn().mockRejectedValueOnce(new Error('down')).mockResolvedValue({ text: 'again' });
    const { results, sentinel, inFlight } = await serve(applyDecorators(retrying, alone), work);
    expect(await results('a')).toEqual(['again']);
    await until(() => inFlight() === 0);
    expect(sentinel.resource(way.resource).totals).toMatchObject({ passed: 1, errors: 1 });
  });

  it('closes with a call in the queue, which never runs', async () => {
    const work = jest.fn((id) => ({ text: id }));
    const { app, client, clock, inFlight } = await serve(SentinelResource({ flowRules: queue }), work);
    await client.act('a');
    await until(() => inFlight() === 0);
    void client.act('b');
    await until(() => inFlight() === 1);
    const closed = app.close();
    await until(() => inFlight() === 0);
    client.leave();
    await closed;
    await clock.advance(5000);
    expect(work).toHaveBeenCalledTimes(1);
  });

  it('refuses a queued call when Sentinel closes', async () => {
    const { client, sentinel, inFlight } = await serve(SentinelResource({ flowRules: queue }));
    await client.act('a');
    await until(() => inFlight() === 0);
    const queued = client.act('b');
    await until(() => inFlight() === 1);
    await sentinel.close();
    expect(await queued).toMatchObject({ status: unavailable, code: 'SENTINEL_SYSTEM' });
    expect(inFlight()).toBe(0);
  });
});
