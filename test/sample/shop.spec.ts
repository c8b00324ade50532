import { Test } from '@nestjs/testing';
import { Sentinel } from 'nestjs-sentinel';
import { SCENES } from '../../sample/demo/scenes';
import { visit } from '../../sample/demo/shopper';
import { settings } from '../../sample/settings';
import { ShopModule } from '../../sample/shop.module';

// The shop runs on real time, so only limits that no pause can lift are tested here.
describe('the sample shop', () => {
  let app;
  let url;
  const warn = jest.fn();

  beforeAll(async () => {
    const module = await Test.createTestingModule({ imports: [ShopModule] }).compile();
    app = module.createNestApplication({ logger: { log() {}, warn, error: warn } });
    await app.listen(0, '127.0.0.1');
    url = await app.getUrl();
    app.get(Sentinel).loadRules({ system: [{ maxQueueDelayMs: 0, enabled: false }] });
  });
  afterAll(() => app.close());

  it('boots with no warning, so each of its rules has found its resource', () => {
    expect(warn.mock.calls).toEqual([]);
    expect(app.get(Sentinel).getRules().flow).toContainEqual(expect.objectContaining({ strategy: 'relate' }));
  });

  it.each(SCENES)('has the route of the scene "$title", with a flow rule', async (scene) => {
    expect(await visit(url, scene.visit)).toBeLessThan(300);
    expect(app.get(Sentinel).getRules().flow).toContainEqual(
      expect.objectContaining({ resource: scene.resource }),
    );
  });

  it('locks an account after five wrong passwords', async () => {
    const statuses = [];
    for (const password of ['secret', 'a', 'b', 'c', 'd', 'e', 'secret']) {
      statuses.push(
        await visit(url, { method: 'POST', path: '/login', body: { email: 'pro@shop.example', password } }),
      );
    }
    expect(statuses).toEqual([201, 401, 401, 401, 401, 401, 429]);
  });

  it('shows reports to staff only', async () => {
    expect(await visit(url, { method: 'GET', path: '/reports/sales', token: 'pro' })).toBe(403);
  });

  it('sends an invoice when the card processor fails', async () => {
    const headers = { 'content-type': 'application/json' };
    const reply = await fetch(`${url}/orders`, { method: 'POST', headers, body: '{"card":"broken"}' });
    expect(await reply.json()).toEqual({ payment: 'invoiced' });
  });

  it('serves its metrics, and its console to whoever has the token', async () => {
    const rules = { method: 'GET', path: '/sentinel/api/rules' } as const;
    expect(await visit(url, { method: 'GET', path: '/metrics' })).toBe(200);
    expect([await visit(url, rules), await visit(url, { ...rules, token: settings.consoleToken })]).toEqual([
      401, 200,
    ]);
  });
});
