import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as pause } from 'node:timers/promises';
import helmet from 'helmet';
import { fileSource } from 'nestjs-sentinel';
import { redisStore } from 'nestjs-sentinel/redis';
import { afterTest, PLATFORMS, startApp, until } from '../support/app';
import { RedisServer } from '../support/redis-server';
import { field, openConsole, press, region, save, signIn, visit } from './browser';
import { limitOf, PRODUCTS, startConsole, TOKEN } from './console-app';

jest.setTimeout(90_000);

describe('the console in Chromium', () => {
  it.each(PLATFORMS)(
    'signs in, sees traffic, lowers a limit, sees 429s and reverts, on %s',
    async (platform) => {
      const app = await startConsole({ platform, prepare: (app) => app.use(helmet()) });
      await app.statuses('/products', 8);
      await app.clock.advance(1000);

      const page = await openConsole(app.url);
      await page.getByLabel('Token').fill('wrong');
      await press(page, 'Sign in');
      await page.getByText('That token was not accepted.').waitFor();
      await page.getByLabel('Token').fill(TOKEN);
      await press(page, 'Sign in');
      await region(page, 'Calls a second').getByText('Passed 8').waitFor();
      await page.getByRole('row', { name: `${PRODUCTS} 8 0` }).waitFor();

      await visit(page, PRODUCTS);
      await page.getByText('Edits are for this process only').waitFor();
      await press(page, 'Override');
      await field(page, 'Count').fill('2');
      await page.getByText('Replaces decorator 100 a second').waitFor();
      await save(page);
      await page.getByText('Overrides decorator: 100 a second').waitFor();

      expect(await app.statuses('/products', 5)).toEqual([200, 200, 429, 429, 429]);
      await app.clock.advance(1000);
      await region(page, 'Calls a second').getByText('Refused 3').waitFor();
      await region(page, 'Why calls are refused').getByText('2 a second').waitFor();

      await press(page, 'Revert');
      await page.getByRole('button', { name: 'Override' }).waitFor();
      expect(await app.statuses('/products', 3)).toEqual([200, 200, 200]);

      await press(page, 'Sign out');
      await page.reload();
      await page.getByLabel('Token').waitFor();
    },
  );

  it('edits two instances on Redis, and the edit survives their restart', async () => {
    const redis = await RedisServer.start();
    afterTest(() => redis.stop());
    const start = () =>
      Promise.all(
        PLATFORMS.map((platform) => startConsole({ platform, options: { cluster: redisStore(redis.url) } })),
      );
    const apps = await start();
    for (const app of apps) {
      await app.statuses('/products', 3);
      await app.clock.advance(1000);
    }

    const page = await signIn(apps[0].url);
    await page.getByText('2 instances on Redis').waitFor();
    await region(page, 'Calls a second').getByText('Passed 6').waitFor();
    await visit(page, PRODUCTS);
    await press(page, 'Override');
    await field(page, 'Count').fill('1');
    await save(page);
    await until(() => apps[1].limits()[0] === 1);
    for (const app of apps) expect(await app.statuses('/products', 2)).toEqual([200, 429]);

    for (const { app } of apps) await app.close();
    await page.getByText('The app does not answer').waitFor();
    for (const app of await start()) expect(await app.statuses('/products', 2)).toEqual([200, 429]);
  });

  it('adds a rule of each kind, showing only the fields that apply and the schema’s messages', async () => {
    const app = await startConsole();
    const page = await signIn(app.url);
    await visit(page, 'Rules');
    const add = async (kind: string, values: Record<string, string>) => {
      await press(page, 'Add rule');
      await press(page, kind);
      for (const [label, value] of Object.entries(values)) await field(page, label).fill(value);
    };

    await add('Flow', { Resource: 'stock', Count: '-1' });
    await page.getByText('Count must be 0 or more').waitFor();
    await field(page, 'Count').fill('5');
    expect(await field(page, 'Longest wait (ms)').count()).toBe(0);
    await field(page, 'Behaviour').selectOption('Warm up');
    await field(page, 'Warm-up (s)').fill('3');
    await field(page, 'Behaviour').selectOption('Queue evenly');
    await field(page, 'Longest wait (ms)').fill('900');
    await save(page);

    await add('Per key', { Resource: PRODUCTS, Key: 'ip', Count: '9' });
    await press(page, 'Add a value');
    await field(page, 'Value 1').fill('10.0.0.1');
    await field(page, 'Count for value 1').fill('50');
    await save(page);

    await add('Breaker', { Resource: PRODUCTS, 'Slow above (ms)': '200' });
    await press(page, 'Save');
    await page.getByText('Stays open (s) is required').waitFor();
    await field(page, 'Stays open (s)').fill('5');
    await save(page);

    await add('Authority', { Resource: PRODUCTS, Origins: 'pro' });
    await save(page);
    await add('System', { 'CPU (0 to 1)': '80' });
    await page.getByText('must be from 0 to 1, not a percentage').waitFor();
    await field(page, 'CPU (0 to 1)').fill('0.8');
    await save(page);

    expect(await app.read('rules')).toEqual({
      flow: [{ resource: 'stock', count: 5, controlBehavior: 'queue', maxQueueingTimeMs: 900 }],
      paramFlow: [
        { resource: PRODUCTS, key: 'ip', count: 9, paramFlowItemList: [{ object: '10.0.0.1', count: 50 }] },
      ],
      degrade: [{ resource: PRODUCTS, count: 200, timeWindow: 5 }],
      authority: [{ resource: PRODUCTS, limitApp: 'pro' }],
      system: [{ highestCpuUsage: 0.8 }],
    });
  });

  it('shows other people’s edits before saving over them', async () => {
    const app = await startConsole();
    const page = await signIn(app.url);
    await visit(page, PRODUCTS);
    await press(page, 'Override');
    await field(page, 'Count').fill('2');
    await app.putRules(limitOf(7));
    await app.putRules({ flow: [...limitOf(7).flow, ...limitOf(8, 'stock').flow] });

    await press(page, 'Save');
    await page.getByRole('alert').getByText('Someone else has changed the rules').waitFor();
    const others = page.getByRole('list', { name: 'Changes since you opened this form' });
    for (const edit of ['7 a second', '8 a second']) await others.getByText(edit).waitFor();
    await page.getByText('Replaces console 7 a second').waitFor();
    expect(app.limits()).toEqual([7]);
    await save(page);
    expect((await app.read('rules')).flow).toEqual([...limitOf(8, 'stock').flow, ...limitOf(2).flow]);
  });

  it('does not take one’s own last edit for someone else’s, on a slow network', async () => {
    const app = await startConsole();
    const page = await signIn(app.url);
    await page.route(/rules\/layers/, (route) => pause(700).then(() => route.continue()));
    await visit(page, PRODUCTS);
    for (const durationInSec of ['60', '3600']) {
      await press(page, 'Add rule');
      await field(page, 'Count').fill('5');
      await field(page, 'Period (s)').fill(durationInSec);
      await save(page);
    }
    expect(app.limits()).toEqual([100, 5, 5]);
  });

  it('removes one rule for a double click, though the next moves under the pointer', async () => {
    const app = await startConsole();
    await app.putRules({ flow: ['a', 'b'].map((resource) => ({ resource, count: 1 })) });
    const page = await signIn(app.url);
    await visit(page, 'Rules');
    const removes = page.getByRole('button', { name: 'Remove' });
    await removes.first().click();
    await until(async () => (await removes.count()) === 1);
    await page.mouse.down({ clickCount: 2 });
    await page.mouse.up({ clickCount: 2 });
    await press(page, 'Add rule');
    await field(page, 'Resource').fill('c');
    await field(page, 'Count').fill('1');
    await page.getByText('Resource matches nothing').waitFor();
    await save(page);
    expect((await app.read('rules')).flow.map(({ resource }: any) => resource)).toEqual(['b', 'c']);
  });

  it('shows what differs between a rule before and after', async () => {
    const app = await startConsole();
    await app.putRules({
      degrade: [{ resource: 'stock', grade: 'error-count', count: 3, timeWindow: 10, minRequestAmount: 20 }],
      paramFlow: [
        {
          resource: 'GET /search',
          key: 'query.q',
          count: 1,
          paramFlowItemList: [{ object: 'tea', count: 9 }],
        },
      ],
    });
    const page = await signIn(app.url);
    await visit(page, 'Changes');
    await page.getByText('when over 3 calls fail, out of 20 or more').waitFor();
    await page.getByText('1 a second for each query.q, but 9 for tea').waitFor();
  });

  it('turns off a rule whose key is a function, and exports a file that fileSource reads', async () => {
    const rules = { paramFlow: [{ resource: 'GET /stock', count: 0, key: (request: any) => request.ip }] };
    const app = await startConsole({ options: { rules } });
    await app.putRules({ ...limitOf(2), system: [{ qps: 500, maxThread: 9 }] });
    const page = await signIn(app.url);
    await visit(page, 'Rules');
    await page
      .getByRole('listitem')
      .filter({ hasText: 'GET /stock' })
      .getByRole('button', { name: 'Turn off' })
      .click();
    await page.getByText('off', { exact: true }).waitFor();
    expect((await app.get('/stock')).status).toBe(200);

    const folder = mkdtempSync(join(tmpdir(), 'sentinel-export-'));
    afterTest(() => rmSync(folder, { recursive: true }));
    const [download] = await Promise.all([page.waitForEvent('download'), press(page, 'Export all')]);
    const file = join(folder, download.suggestedFilename());
    await download.saveAs(file);
    const reader = await startApp({ options: { sources: [fileSource(file)] } });
    expect(reader.sentinel.getRules()).toEqual(app.sentinel.getRules());
  });

  it('forces a breaker by keyboard, and shows the call tree, signals and changes', async () => {
    const app = await startConsole();
    const page = await signIn(app.url);
    await visit(page, 'Breakers');
    await page.getByRole('button', { name: 'Automatic', pressed: true }).focus();
    await page.keyboard.press('Tab');
    await page.keyboard.press('Enter');
    await page.getByRole('button', { name: 'Force open', pressed: true }).waitFor();

    await Promise.all([page.waitForResponse(/api\/tree/), visit(page, 'Call tree')]);
    expect((await app.get('/stock')).status).toBe(503);
    await page.getByRole('row', { name: 'stock 0 1' }).waitFor();
    await visit(page, 'System');
    await page.getByText('The breaker of "stock" went from closed to open.').waitFor();
    await visit(page, 'Changes');
    await page.getByText('stock auto → open').waitFor();
  });

  it('shows names, origins and keys as text', async () => {
    const markup = '<img src=x><b id=made>&amp;#?%';
    const app = await startConsole();
    await app.get(`/search?q=${encodeURIComponent(markup)}`, { headers: { 'x-plan': markup } });
    await app.putRules(limitOf(1, markup));
    await app.sentinel.run(markup, () => 1);
    const page = await signIn(app.url);
    for (const name of ['Resources', 'Top origins', 'Hot keys'])
      await region(page, name).getByText(markup).waitFor();
    await visit(page, markup);
    await region(page, 'Rules').getByText('1 a second').waitFor();
    expect(await page.getByRole('heading', { level: 1 }).textContent()).toBe(markup);
    expect(await page.locator('img, #made').count()).toBe(0);
  });

  it('sorts and searches 2,000 resources on a phone, in light and dark', async () => {
    const app = await startConsole();
    for (let i = 1; i <= 2000; i++)
      app.sentinel.resource(`A-job-with-a-name-that-is-much-too-long-for-one-line-${i}`);
    const page = await signIn(app.url, { viewport: { width: 360, height: 740 }, colorScheme: 'dark' });
    const names = region(page, 'Resources').getByRole('link');
    await page.getByText('1–20 of 2,005').waitFor();
    await press(page, 'Resource');
    await press(page, 'Resource');
    expect(await names.first().textContent()).toBe('stock');
    await page.getByLabel('Search resources').fill('a-job 1999');
    await until(async () => (await names.count()) === 1);
    expect(await page.evaluate('document.documentElement.scrollWidth')).toBe(360);

    const ground = () => page.evaluate('getComputedStyle(document.body).backgroundColor');
    expect(await ground()).toBe('rgb(12, 15, 22)');
    await press(page, 'Switch between light and dark');
    await until(async () => (await ground()) === 'rgb(244, 245, 248)');
  });

  it('asks for a sign-in when the app’s guard redirects, and needs no token once it knows the browser', async () => {
    const guard = {
      canActivate(context: any) {
        const [request, response] = context.getArgs();
        if (request.headers.cookie === 'session=1') return true;
        response.redirect('/sentinel');
        return false;
      },
    };
    const app = await startConsole({ console: { guard } });
    const page = await openConsole(app.url);
    await page.getByLabel('Token').waitFor();
    await page.context().addCookies([{ name: 'session', value: '1', url: app.url }]);
    await page.reload();
    await visit(page, PRODUCTS);
    await press(page, 'Turn off');
    await page.getByRole('button', { name: 'Revert' }).waitFor();
    expect(app.limits()).toEqual([]);
  });
});
