import { PLATFORMS } from '../support/app';
import { limitOf, PRODUCTS, startConsole, watchLog } from './console-app';

describe.each(PLATFORMS)('the console’s API on %s', (platform) => {
  describe('rules', () => {
    it('overrides a limit from code, and brings it back', async () => {
      const app = await startConsole({ platform });
      const empty = await app.send('GET', 'rules');
      expect(empty.body).toEqual({});

      const saved = await app.putRules(limitOf(1), empty.headers.get('etag')!);
      expect(saved.body).toEqual(limitOf(1));
      expect(await app.statuses('/products', 2)).toEqual([200, 429]);
      expect((await app.read('rules/effective')).flow).toMatchObject([{ resource: PRODUCTS, count: 1 }]);
      expect((await app.read(`rules/layers?resource=${PRODUCTS}`)).rules).toMatchObject([
        { layer: 'decorator', state: 'replaced' },
        { layer: 'console', state: 'in-force', overrides: [{ layer: 'decorator', rule: { count: 100 } }] },
      ]);

      await app.putRules({}, saved.headers.get('etag')!);
      expect(app.limits()).toEqual([100]);
    });

    it('lets only one of several people save over the same edits', async () => {
      const app = await startConsole({ platform });
      const etag = (await app.send('GET', 'rules')).headers.get('etag')!;
      const replies = await Promise.all([1, 2, 3].map((count) => app.putRules(limitOf(count), etag)));
      expect(replies.map(({ status }) => status).sort()).toEqual([200, 412, 412]);
      expect(await app.read('rules')).toEqual(replies.find(({ status }) => status === 200)!.body);
    });

    it('needs If-Match once there is something to lose, and accepts a weak tag', async () => {
      const app = await startConsole({ platform });
      const first = await app.send('PUT', 'rules', limitOf(1));
      expect(first.status).toBe(200);
      expect((await app.send('PUT', 'rules', limitOf(2))).status).toBe(428);
      expect((await app.putRules(limitOf(3), `"old", W/${first.headers.get('etag')}`)).status).toBe(200);
    });

    it('refuses a whole set for one bad rule, and names the field', async () => {
      const app = await startConsole({ platform });
      const { status, body } = await app.putRules({
        flow: [...limitOf(1).flow, { resource: 'a', count: -1 }],
      });
      expect(status).toBe(400);
      expect(body.problems).toEqual([
        { kind: 'flow', index: 1, resource: 'a', field: 'count', message: 'must be 0 or more' },
      ]);
      expect(app.limits()).toEqual([100]);
    });

    it('refuses a queue on a method that cannot wait', async () => {
      const app = await startConsole({ platform });
      const { status, body } = await app.putRules({
        flow: [{ resource: 'price', count: 1, controlBehavior: 'queue' }],
      });
      expect([status, body.problems[0].field]).toEqual([400, 'controlBehavior']);
    });

    it('reads Java’s codes, a byte-order mark and any content type', async () => {
      const app = await startConsole({ platform });
      const text = '\uFEFF{"flow":[{"id":7,"resource":"a","count":"2","grade":0,"limitApp":"default"}]}\r\n';
      const { body } = await app.send('PUT', 'rules', text, {
        'content-type': 'application/x-www-form-urlencoded',
      });
      expect(body).toEqual({ flow: [{ resource: 'a', count: 2, grade: 'concurrency' }] });
    });

    it('takes a set far larger than the app’s body limit, up to its own', async () => {
      const app = await startConsole({ platform, fastifyOptions: { bodyLimit: 1000 } });
      const flow = Array.from({ length: 5000 }, (_, i) => ({ resource: `GET /things/${i}`, count: i }));
      expect((await app.putRules({ flow })).body.flow).toHaveLength(5000);
      expect((await app.read('changes'))[0]).toMatchObject({ unlisted: 4980 });
      const tooLarge = await app.putRules(' '.repeat(8 * 2 ** 20 + 1));
      expect([tooLarge.status, tooLarge.body.message]).toEqual([413, 'The body may be 8 MiB at most.']);
    });

    it('logs each change with what applied before and after', async () => {
      const app = await startConsole({ platform });
      const log = watchLog();
      await app.putRules(limitOf(5));
      await app.putRules(limitOf(5));
      const before = [{ kind: 'flow', layer: 'decorator', rule: { resource: PRODUCTS, count: 100 } }];
      const after = [{ kind: 'flow', layer: 'console', rule: { resource: PRODUCTS, count: 5 } }];
      expect(await app.read('changes')).toMatchObject([{ by: '127.0.0.1', before, after }]);
      expect(log).toEqual([
        `Edit by "127.0.0.1": rules before ${JSON.stringify(before)}, after ${JSON.stringify(after)}`,
      ]);
    });

    it('says what a draft would replace, without saving it', async () => {
      const app = await startConsole({ platform });
      const check = async (rule: object) =>
        (await app.send('POST', 'rules/check', { kind: 'flow', rule })).body;
      expect((await check({ resource: 'get:/products', count: 5 })).overrides).toEqual([
        { layer: 'decorator', rule: { resource: PRODUCTS, count: 100 } },
      ]);
      expect((await check({ resource: PRODUCTS, count: 5, durationInSec: 60 })).overrides).toEqual([]);
      expect(await app.read('rules')).toEqual({});
    });

    it('warns of a draft that matches no resource', async () => {
      const app = await startConsole({ platform });
      const warning = async (rule: object) =>
        (await app.send('POST', 'rules/check', { kind: 'flow', rule: { count: 1, ...rule } })).body.warning;
      expect(await warning({ resource: 'GET /product' })).toMatchObject({ field: 'resource' });
      expect(await warning({ resource: 'PUT .*', regex: true })).toMatchObject({ field: 'resource' });
      for (const resource of ['/products', 'stock', '*']) expect(await warning({ resource })).toBeNull();
    });

    it('keeps off a rule whose key is a function, when its layer is loaded again', async () => {
      const app = await startConsole({ platform });
      const load = () =>
        app.sentinel.loadRules({ paramFlow: [{ resource: PRODUCTS, count: 0, key: () => 1 }] });
      load();
      const [{ rule }] = (await app.read('rules/layers')).rules.filter((each: any) => each.keyIsFunction);
      await app.putRules({ paramFlow: [{ ...rule, enabled: false }] });
      expect((await app.read('changes'))[0].before).toMatchObject([{ layer: 'loadRules' }]);
      expect((await app.get('/products')).status).toBe(200);
      load();
      expect((await app.get('/products')).status).toBe(200);
      await app.putRules({});
      expect((await app.get('/products')).status).toBe(429);
    });

    it('keeps fewer changes when they are large', async () => {
      const app = await startConsole({ platform });
      const limitApp = 'x'.repeat(200_000);
      for (let i = 0; i < 6; i++)
        await app.putRules({ authority: [{ resource: 'a', limitApp: limitApp + i }] });
      const changes = await app.read('changes');
      expect(changes.map(({ after }: any) => after[0].rule.limitApp.at(-1))).toEqual(['5', '4', '3']);
    });

    it('shows a key function so that a copy of its rule cannot be mistaken for a path', async () => {
      const rules = { paramFlow: [{ resource: PRODUCTS, count: 1, key: (request: any) => request.ip }] };
      const app = await startConsole({ platform, options: { rules } });
      const { status, body } = await app.putRules(await app.read('rules/effective'));
      expect([status, body.problems]).toMatchObject([400, [{ resource: PRODUCTS, field: 'key' }]]);
    });
  });

  describe('figures', () => {
    it('gives each second’s traffic, and which rule refused whom', async () => {
      const app = await startConsole({ platform });
      await app.statuses('/search?q=tea', 3, { headers: { 'x-plan': 'free' } });
      await app.statuses('/products', 4);
      await app.clock.advance(2000);

      const resource = 'GET /search';
      expect(await app.read(`traffic?resource=${resource}`)).toMatchObject([
        { atMs: 1_800_000_000_000, passed: 1, refused: 2, meanMs: 0 },
        { atMs: 1_800_000_001_000, passed: 0, refused: 0, meanMs: null },
      ]);
      expect(await app.read('traffic')).toMatchObject([{ passed: 5 }, { passed: 0 }]);
      expect(await app.read('traffic?from=1800000001000')).toHaveLength(1);
      expect(await app.read('resources')).toContainEqual(
        expect.objectContaining({ name: PRODUCTS, passed: 2 }),
      );
      expect(await app.read('callers')).toEqual({
        origins: [{ resource, name: 'free', passed: 1, refused: 2 }],
        keys: [{ resource, name: 'tea', passed: 1, refused: 2 }],
        refusals: [
          {
            resource,
            kind: 'paramFlow',
            rule: { resource, key: 'query.q', count: 1 },
            refused: 2,
            dryRunRefused: 0,
          },
        ],
      });
    });

    it('shows what a dry run would have refused', async () => {
      const app = await startConsole({ platform });
      await app.putRules({ flow: [{ resource: PRODUCTS, count: 1, dryRun: true }] });
      expect(await app.statuses('/products', 3)).toEqual([200, 200, 200]);
      expect((await app.read('callers')).refusals).toMatchObject([
        { resource: PRODUCTS, refused: 0, dryRunRefused: 2 },
      ]);
    });

    it('follows calls into providers while the tree is being read', async () => {
      const app = await startConsole({ platform, options: { rules: {} } });
      await app.get('/stock');
      expect(await app.read('tree')).toEqual([]);
      await app.statuses('/stock', 2);
      expect(await app.read('tree')).toEqual([
        { context: 'GET /stock', resource: 'stock', passed: 2, refused: 0 },
      ]);
    });

    it('says that edits are for this process, and passes on warnings', async () => {
      const app = await startConsole({ platform });
      await app.putRules(limitOf(1, 'GET /misspelt'));
      expect((await app.read('status')).store).toEqual({ kind: 'process', state: 'up', problem: null });
      expect(await app.read('instances')).toMatchObject([
        {
          signals: { inFlight: 0 },
          notices: [{ type: 'warning', message: expect.stringContaining('GET /misspelt') }],
        },
      ]);
    });
  });

  describe('breakers', () => {
    it('holds a breaker open, through a change of its rule, until it is handed back', async () => {
      const app = await startConsole({ platform });
      const { body } = await app.send('PUT', 'breakers', { resource: 'stock', state: 'open' });
      expect(body).toMatchObject([
        { resource: 'stock', forced: 'open', breakers: [{ instances: { open: 1 } }] },
      ]);
      await app.putRules({
        degrade: [
          { resource: 'stock', grade: 'error-count', count: 3, timeWindow: 10, enabled: false },
          { resource: 'stock', count: 500, timeWindow: 1 },
        ],
      });
      await app.clock.advance(60_000);
      expect((await app.get('/stock')).status).toBe(503);
      await app.send('PUT', 'breakers', { resource: 'stock', state: 'auto' });
      expect((await app.get('/stock')).status).toBe(200);
    });

    it('does not mark a resource as cut off by a breaker that is a dry run', async () => {
      const app = await startConsole({ platform });
      await app.putRules({ degrade: [{ resource: PRODUCTS, count: 1, timeWindow: 1, dryRun: true }] });
      await app.send('PUT', 'breakers', { resource: PRODUCTS, state: 'open' });
      expect(await app.read('resources')).toContainEqual(
        expect.objectContaining({ name: PRODUCTS, breaker: null }),
      );
    });

    it('refuses to force a resource that has no breaker', async () => {
      const app = await startConsole({ platform });
      expect((await app.send('PUT', 'breakers', { resource: PRODUCTS, state: 'open' })).status).toBe(404);
      expect(await app.read('changes')).toEqual([]);
    });
  });
});
