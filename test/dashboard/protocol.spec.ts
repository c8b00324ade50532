import { once } from 'node:events';
import { createServer } from 'node:net';
import { hostname } from 'node:os';
import fc from 'fast-check';
import { SentinelDashboardModule } from 'nestjs-sentinel/dashboard';
import { afterTest, startApp, until } from '../support/app.js';
import { mockDashboard, startLinked } from './mock-dashboard.js';

const CHANGE = `type=flow&data=${encodeURIComponent('[{"resource":"a","count":1}]')}`;

describe('the heartbeat', () => {
  it('says where the command port is, every 10 seconds', async () => {
    const { dashboard, clock, send } = await startLinked();
    expect(dashboard.beats).toEqual([
      {
        to: 'POST /registry/machine',
        app: 'shop',
        ip: '127.0.0.1',
        port: expect.any(String),
        hostname: hostname(),
        app_type: '0',
        v: '1.8.9',
        version: String(clock.now()),
      },
    ]);
    expect((await send('/version')).text).toBe('1.8.9');
    await until(() => clock.advance(10_000).then(() => dashboard.beats.length > 1));
    expect(dashboard.beats[1].port).toBe(dashboard.beats[0].port);
  });

  it('takes host:port with a path, and gives the advertised address', async () => {
    const dashboard = await mockDashboard();
    const server = `${dashboard.url.replace('http://', '')}/sentinel/`;
    const useFactory = async () => ({
      server,
      app: 'shop',
      port: 0,
      advertise: { ip: '127.0.0.9', port: 9 },
    });
    await startApp({ imports: [SentinelDashboardModule.forRootAsync({ useFactory })] });
    await until(() => dashboard.beats.length > 0);
    expect(dashboard.beats[0]).toMatchObject({
      to: 'POST /sentinel/registry/machine',
      ip: '127.0.0.9',
      port: '9',
    });
  });

  it.each([
    ['{"success":false,"code":-1,"msg":"invalid ip"}', /refused the heartbeat: "invalid ip"/],
    ['<html>', /not that of a Sentinel dashboard/],
  ])('reports the reply %s once, and its end', async (reply, message) => {
    const { dashboard, clock, sentinel } = await startLinked();
    const notices: any[] = [];
    sentinel.notices.subscribe((notice) => notices.push(notice));
    const good = dashboard.reply;
    dashboard.reply = reply;
    await until(() => clock.advance(10_000).then(() => dashboard.beats.length > 4));
    dashboard.reply = good;
    await until(() => clock.advance(10_000).then(() => notices.length > 1));
    expect(notices).toMatchObject([
      { type: 'fault', message: expect.stringMatching(message) },
      { type: 'recovery' },
    ]);
  });

  it('reports a port that is taken, and starts once it is free', async () => {
    const dashboard = await mockDashboard();
    const squatter = createServer().listen(0, '127.0.0.1');
    afterTest(() => squatter.close());
    await once(squatter, 'listening');
    const { port } = squatter.address() as any;
    const ours = SentinelDashboardModule.forRoot({ server: dashboard.url, app: 'shop', port });
    const { logs, clock } = await startApp({ imports: [ours] });
    await until(() => logs.join().includes('EADDRINUSE'));
    squatter.close();
    await until(() => clock.advance(10_000).then(() => dashboard.beats.length > 0));
    expect(dashboard.beats[0].port).toBe(String(port));
  });

  it('gives each process a port of its own, from 8719 up', async () => {
    const first = await startLinked({}, { port: undefined });
    const second = await startLinked({}, { port: undefined });
    expect(first.commandPort).toBeGreaterThanOrEqual(8719);
    expect(second.commandPort).toBeGreaterThan(first.commandPort);
  });

  it('stops with the app, which frees the port', async () => {
    const { app, clock, dashboard, commandPort } = await startLinked();
    await app.close();
    await clock.advance(60_000);
    const successor = createServer().listen(commandPort, '127.0.0.1');
    afterTest(() => successor.close());
    await once(successor, 'listening');
    expect(dashboard.beats).toHaveLength(1);
  });

  it.each([
    [{ app: undefined }, /app is required/],
    [{ server: 'ftp://127.0.0.1' }, /server must be an http or https URL/],
    [{ allow: ['anyone'] }, /allow.0 must be an IPv4 address or range/],
  ])('does not start with %j', async (options, message) => {
    await expect(startLinked({}, options)).rejects.toThrow(message);
  });
});

describe('traffic in the dashboard', () => {
  async function afterTraffic() {
    const linked = await startLinked({ options: { rules: { flow: [{ resource: 'GET /a', count: 2 }] } } });
    const { sentinel, clock } = linked;
    const start = clock.now();
    const [first, second]: any[] = [1, 2, 3, 4, 5].map(() => sentinel.enter('GET /a'));
    sentinel.resource('idle');
    await clock.advance(10);
    first.exit();
    await clock.advance(5);
    second.exit('error');
    await clock.advance(985);
    sentinel.enter('x|y\nz');
    await clock.advance(1000);
    return { ...linked, start };
  }

  it('is a line of integers for each active resource and finished second', async () => {
    const { send, start, sentinel } = await afterTraffic();
    sentinel.enter('unfinished');
    const lines = [`${start}|GET /a|2|3|2|1|13|0|0|1\n`, `${start + 1000}|x_y_z|1|0|0|0|0|0|0|0\n`];
    const metric = async (query: string) => (await send(`/metric?${query}`)).text;
    expect(await metric(`startTime=${start + 500}&endTime=${start + 6000}&refetch=false`)).toBe(
      lines.join(''),
    );
    expect(await metric(`startTime=${start}&endTime=${start}`)).toBe(lines[0]);
    expect(await metric(`startTime=${start}&maxLines=1`)).toBe(lines[0]);
    expect(await metric(`startTime=${start}&identity=x_y_z`)).toBe(lines[1]);
    expect(await metric(`startTime=${start + 2000}`)).toBe('');
  });

  it('is a tree with one root and parents first, and a list', async () => {
    const { json } = await afterTraffic();
    const tree: any[] = await json('/jsonTree?type=root');
    expect(tree.map(({ parentId }) => tree.findIndex(({ id }) => id === parentId))).toEqual([-1, 0, 1, 1, 1]);
    expect(tree).toMatchObject([
      { resource: 'machine-root', oneMinuteTotal: 6 },
      { resource: 'sentinel_default_context' },
      { resource: 'GET /a', passQps: 0, oneMinutePass: 2, oneMinuteBlock: 3, oneMinuteException: 1 },
      { resource: 'idle' },
      { threadNum: 1, passQps: 1, totalQps: 1 },
    ]);
    expect(await json('/clusterNode')).toHaveLength(3);
    expect(await json('/clusterNode?type=notZero')).toHaveLength(2);
  });
});

describe('the command port', () => {
  it('declines cluster and gateway commands as the dashboard expects', async () => {
    const { send, json } = await startLinked();
    expect(await json('/getClusterMode')).toMatchObject({
      mode: -1,
      clientAvailable: false,
      serverAvailable: false,
    });
    expect(await json('/api')).toContainEqual({ url: '/metric', desc: expect.any(String) });
    for (const path of ['/setClusterMode?mode=1', '/gateway/getRules', '/constructor']) {
      expect(await send(path)).toEqual({ status: 400, text: expect.stringContaining('Unknown command') });
    }
  });

  it('answers only the dashboard’s address and those allowed', async () => {
    const { send, sentinel, logs } = await startLinked({}, { allow: ['127.0.1.0/24'] });
    const headers = { 'x-forwarded-for': '127.0.0.1' };
    await expect(send('/setRules', CHANGE, { localAddress: '127.0.0.2', headers })).rejects.toThrow();
    expect(sentinel.getRules().flow).toEqual([]);
    expect(logs.join()).toMatch(/dropped a call from 127.0.0.2.*allow option/);
    expect((await send('/setRules', CHANGE, { localAddress: '127.0.1.5' })).text).toBe('success');
  });

  it('takes no change that a web page could send', async () => {
    const { send, sentinel } = await startLinked();
    const replies = [
      await send(`/setRules?${CHANGE}`),
      await send('/setRules', CHANGE, { headers: { origin: 'http://page.example' } }),
      await send('/getRules?type=flow', undefined, { headers: { host: 'page.example:8719' } }),
    ];
    expect(replies.map(({ status }) => status)).toEqual([400, 400, 400]);
    expect(sentinel.getRules().flow).toEqual([]);
  });

  it.each([{}, { 'transfer-encoding': 'chunked' }])(
    'refuses a body over 5 MB, sent with %j',
    async (headers) => {
      const { send } = await startLinked();
      const reply = await send('/setRules', `${CHANGE}&x=${'x'.repeat(6e6)}`, {
        headers: { connection: 'keep-alive', ...headers },
      });
      expect(reply).toEqual({ status: 400, text: 'larger than the limit of 5 MB' });
    },
  );

  it('clearly refuses generated bad input, and changes nothing when it does', async () => {
    const { send, sentinel } = await startLinked({
      options: { rules: { flow: [{ resource: 'a', count: 1 }] } },
    });
    const field = fc.constantFrom(
      'resource',
      'count',
      'grade',
      'limitApp',
      'paramIdx',
      'qps',
      'rule',
      'regex',
      '__proto__',
    );
    const rule = fc
      .dictionary(field, fc.jsonValue({ maxDepth: 1 }), { maxKeys: 2 })
      .map((fields) => ({ resource: 'a', count: 2, ...fields }));
    const data = fc.oneof(
      fc.array(rule, { maxLength: 2 }).map((rules) => JSON.stringify(rules)),
      fc.json(),
      fc.string(),
      fc.constant('['.repeat(5000)),
    );
    const type = fc.constantFrom('flow', 'flow', 'degrade', 'system', 'authority', 'gateway', '');
    const form = fc
      .record({ type, data, startTime: fc.string() })
      .map((fields) => `${new URLSearchParams(fields)}`);
    const body = fc.oneof(
      { weight: 6, arbitrary: form },
      fc.uint8Array().map((bytes) => Buffer.from(bytes)),
    );
    const path = fc.oneof(
      {
        weight: 8,
        arbitrary: fc.constantFrom('/setRules', '/setRules', '/setParamFlowRules', '/metric', '/getRules'),
      },
      fc.webPath().map((rest) => `/${rest}`),
    );
    const statuses = new Set<number>();
    await fc.assert(
      fc.asyncProperty(path, body, async (to, content) => {
        const before = sentinel.getRules();
        const { status, text } = await send(to, content);
        statuses.add(status);
        if (status === 200) return;
        expect(text).toMatch(
          /^(Unknown command|Invalid Sentinel rules|not valid JSON|not UTF-8|(type|data|startTime) must be)/,
        );
        expect(sentinel.getRules()).toEqual(before);
      }),
      { seed: 6, numRuns: 500 },
    );
    expect([...statuses].sort()).toEqual([200, 400]);
  });
});
