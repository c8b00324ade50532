import { AsyncLocalStorage } from 'node:async_hooks';
import { once } from 'node:events';
import { connect as connectHttp2 } from 'node:http2';
import { connect } from 'node:net';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  Body,
  Catch,
  Controller,
  Get,
  HttpException,
  Injectable,
  Module,
  NotFoundException,
  Param,
  ParseIntPipe,
  Post,
  Query,
  Req,
  Res,
  UseGuards,
  Version,
  VersioningType,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, RouterModule } from '@nestjs/core';
import { map } from 'rxjs';
import { BlockException, SentinelResource, SkipSentinel } from 'nestjs-sentinel';
import { afterTest, Gate, PLATFORMS, SETUPS, startApp, until } from '../support/app.js';

const one = [{ count: 1 }];
const queue = [{ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 60_000 }] as const;

describe.each(SETUPS)('a route on $platform, protect: $protect', ({ platform, protect }) => {
  const start = (controller, options = {}, rest = {}) =>
    startApp({ platform, controllers: [controller], options: { protect, ...options }, ...rest });

  it('is refused with 429, a code and Retry-After, and passes after exactly that time', async () => {
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ flowRules: [{ count: 2, durationInSec: 10 }] })
      list() {
        return 'ok';
      }
    }
    const { get, clock, logs } = await start(Shop);
    await get('/');
    await clock.advance(1500);
    await get('/');

    const refused = await get('/');
    expect(refused.status).toBe(429);
    expect(refused.body).toEqual({
      statusCode: 429,
      code: 'SENTINEL_FLOW',
      message: 'Too Many Requests',
      retryAfterMs: expect.any(Number),
    });
    expect(refused.headers.get('retry-after')).toBe('9');
    expect(refused.headers.has('ratelimit')).toBe(false);
    await clock.advance(9000);
    expect((await get('/')).body).toBe('ok');
    expect(logs).toEqual([]);
  });

  it('gives the method its own arguments and no others', async () => {
    @Controller()
    class Shop {
      @Get(':id')
      @SentinelResource()
      find(@Param('id', ParseIntPipe) id: number, page = 'first', ...rest: unknown[]) {
        return { id, page, rest };
      }
    }
    const { get } = await start(Shop);
    expect((await get('/7')).body).toEqual({ id: 7, page: 'first', rest: [] });
  });

  it('answers a refusal with a method, a function or a provider, given the error and the piped arguments', async () => {
    @Injectable()
    class Cache {
      readonly name = 'cache';
      read(block, id) {
        return [this.name, block.kind, id];
      }
    }
    const none = [{ count: 0 }];
    @Controller()
    class Shop {
      readonly name = 'shop';
      @Get('method/:id')
      @SentinelResource({ flowRules: none, blockHandler: 'stale' })
      method(@Param('id', ParseIntPipe) _id: number) {}
      @Get('function/:id')
      @SentinelResource({
        flowRules: none,
        fallback(block, id) {
          return [this.name, block instanceof BlockException, id];
        },
      })
      function(@Param('id') _id: string) {}
      @Get('provider/:id')
      @SentinelResource({ flowRules: none, blockHandler: [Cache, 'read'] })
      provider(@Param('id') _id: string) {}
      async stale(block, ...args) {
        return [this.name, block.resource, args];
      }
    }
    const { get } = await start(Shop, {}, { providers: [Cache] });
    const answered = await get('/method/1');
    expect(answered.body).toEqual(['shop', 'GET /method/:id', [1]]);
    expect(answered.headers.has('retry-after')).toBe(false);
    expect((await get('/function/2')).body).toEqual(['shop', true, '2']);
    expect((await get('/provider/3')).body).toEqual(['cache', 'flow', '3']);
  });

  it('gives the fallback only the errors that a breaker counts', async () => {
    class Expected extends Error {}
    const errors = { fault: new Error('down'), missing: new NotFoundException(), expected: new Expected() };
    @Controller()
    class Shop {
      @Get(':error')
      @SentinelResource({ fallback: (error) => `after ${error.message}`, exceptionsToIgnore: [Expected] })
      async find(@Param('error') name: string) {
        throw errors[name];
      }
    }
    const { get } = await start(Shop);
    expect((await get('/fault')).body).toBe('after down');
    expect((await get('/missing')).status).toBe(404);
    expect((await get('/expected')).status).toBe(500);
  });

  it('releases queued requests one at a time, each in its own async context', async () => {
    const storage = new AsyncLocalStorage();
    const ran = [];
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ flowRules: queue })
      buy(@Query('id') id: string) {
        ran.push([id, storage.getStore()]);
      }
    }
    const prepare = (app) => app.use((req, _res, next) => storage.run(req.url, next));
    const { get, clock, inFlight } = await start(Shop, {}, { prepare });
    await get('/?id=0');
    const replies = [];
    for (const id of [1, 2]) {
      replies.push(get(`/?id=${id}`));
      await until(() => inFlight() === id);
    }

    await clock.advance(999);
    expect(ran).toHaveLength(1);
    await clock.advance(1);
    expect(ran).toHaveLength(2);
    await clock.advance(1000);
    await Promise.all(replies);
    expect(ran).toEqual([0, 1, 2].map((id) => [`${id}`, `/?id=${id}`]));
  });

  it('frees the slots of pipelined requests whose connection ends', async () => {
    const gate = new Gate();
    @Controller()
    class Shop {
      @Get()
      @SentinelResource()
      slow() {
        return gate.wait();
      }
    }
    const { port, inFlight } = await start(Shop);
    const socket = connect(port, '127.0.0.1');
    socket.write('GET / HTTP/1.1\r\nHost: x\r\n\r\n'.repeat(15));
    await until(() => gate.arrived === 15);
    socket.destroy();
    gate.open();
    await until(() => inFlight() === 0);
    expect(gate.arrived).toBe(15);
  });

  it.each(['guard', 'pipe'])(
    'still runs, in a slot and charged once, a request whose client left during a %s',
    async (stage) => {
      const [before, work] = [new Gate(), new Gate()];
      let socket;
      const pass = async (at, value) => (at === stage && (await before.wait()), value);
      const guard = {
        canActivate: (context) => ((socket = context.getArgs()[0].socket), pass('guard', true)),
      };
      @Controller()
      class Shop {
        @Post()
        @UseGuards(guard)
        @SentinelResource({ flowRules: one })
        save(@Body({ transform: (body) => pass('pipe', body) }) _body: unknown) {
          return work.wait();
        }
      }
      const { post, inFlight } = await start(Shop);
      const abort = new AbortController();
      post('/', {}, { signal: abort.signal }).catch(() => {});
      await until(() => before.arrived);
      abort.abort();
      await until(() => socket.closed);

      before.open();
      await until(() => work.arrived);
      expect(inFlight()).toBe(1);
      work.open();
      await until(() => inFlight() === 0);
    },
  );

  it('shows the guards no beforeGuards request that must wait and whose client has already left', async () => {
    const [middleware, canActivate] = [new Gate(), jest.fn(() => true)];
    let socket;
    @Controller()
    class Shop {
      @Get()
      @UseGuards({ canActivate })
      @SentinelResource({ beforeGuards: true, flowRules: queue })
      signIn() {}
    }
    const hold = (request, _response, next) => {
      socket = request.socket;
      void (request.headers.slow ? middleware.wait().then(() => next()) : next());
    };
    const { get, inFlight } = await startApp({
      platform,
      controllers: [Shop],
      options: { protect },
      prepare: (app) => app.use(hold),
    });
    await get('/');
    const abort = new AbortController();
    get('/', { signal: abort.signal, headers: { slow: 'yes' } }).catch(() => {});
    await until(() => middleware.arrived);
    abort.abort();
    await until(() => socket.closed);

    middleware.open();
    await nextTurn();
    expect([canActivate.mock.calls.length, inFlight()]).toEqual([1, 0]);
  });

  it("holds beside the app's own global guard, interceptor and catch-all filter", async () => {
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ flowRules: [{ count: 1, limitApp: 'free' }] })
      list(@Req() request) {
        return request.user.plan;
      }
    }
    @Catch()
    class Everything {
      catch(error, host) {
        const body = { http: error instanceof HttpException, block: error instanceof BlockException };
        host.switchToHttp().getResponse().status(error.getStatus()).send(body);
      }
    }
    const signIn = (context) => {
      const request = context.switchToHttp().getRequest();
      return Boolean((request.user = request.headers.plan && { plan: request.headers.plan }));
    };
    const providers = [
      { provide: APP_GUARD, useValue: { canActivate: signIn } },
      {
        provide: APP_INTERCEPTOR,
        useValue: { intercept: (_, next) => next.handle().pipe(map((data) => ({ data }))) },
      },
      { provide: APP_FILTER, useClass: Everything },
    ];
    const { get, statuses } = await start(Shop, { origin: 'user.plan' }, { providers });

    expect((await get('/')).status).toBe(403);
    expect((await get('/', { headers: { plan: 'free' } })).body).toEqual({ data: 'free' });
    const refused = await get('/', { headers: { plan: 'free' } });
    expect([refused.status, refused.body]).toEqual([429, { http: true, block: true }]);
    expect(refused.headers.get('retry-after')).toMatch(/^[12]$/);
    expect(await statuses('/', 3, { headers: { plan: 'pro' } })).toEqual([200, 200, 200]);
  });

  it('lets @Catch(BlockException) restyle refusals', async () => {
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ flowRules: [{ count: 0 }] })
      list() {}
    }
    @Catch(BlockException)
    class Restyle {
      catch(block, host) {
        host.switchToHttp().getResponse().status(418).send({ kind: block.kind, count: block.rule.count });
      }
    }
    const { get } = await start(Shop, {}, { providers: [{ provide: APP_FILTER, useClass: Restyle }] });
    expect(await get('/')).toMatchObject({ status: 418, body: { kind: 'flow', count: 0 } });
  });

  it("answers a provider's refusal with 429 and Retry-After from an undecorated route", async () => {
    @Injectable()
    class Stock {
      @SentinelResource({ flowRules: one })
      async count() {
        return 3;
      }
    }
    @Controller()
    class Shop {
      constructor(private readonly stock: Stock) {}
      @Get()
      list() {
        return this.stock.count();
      }
    }
    const { get } = await start(Shop, {}, { providers: [Stock] });
    expect((await get('/')).status).toBe(200);
    const refused = await get('/');
    expect([refused.status, refused.headers.has('retry-after')]).toEqual([429, true]);
  });

  it('sends the RateLimit fields if asked to', async () => {
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({
        flowRules: [
          { count: 2, durationInSec: 60 },
          { grade: 'concurrency', count: 5 },
        ],
      })
      list() {}
      @Get('rare')
      @SentinelResource({ flowRules: [{ count: 0.2 }] })
      rare() {}
    }
    const { get } = await start(Shop, { headers: true });
    const first = await get('/');
    expect(first.headers.get('ratelimit-policy')).toBe(
      '"limit-1";q=2;w=60, "limit-2";q=5;qu="concurrent-requests"',
    );
    expect(first.headers.get('ratelimit')).toMatch(/^"limit-1";r=1;t=6[01], "limit-2";r=4$/);
    await get('/');
    const refused = await get('/');
    expect([refused.status, refused.headers.get('ratelimit')]).toEqual([
      429,
      expect.stringMatching(/^"limit-1";r=0;/),
    ]);
    expect((await get('/rare')).headers.get('ratelimit-policy')).toBe('"limit-1";q=1;w=5');
  });

  it('gives each route of a decorated class its own limit, or one for all under a name', async () => {
    @Controller('each')
    @SentinelResource({ flowRules: one })
    class Each {
      @Get('a') a() {}
      @Get('b') b() {}
    }
    @Controller('shared')
    @SentinelResource('shared', { flowRules: one, blockHandler: () => 'busy' })
    class Shared {
      @Get('a') a() {}
      @Get('b') b() {}
      @Get('own') @SentinelResource({ flowRules: [{ count: 2 }] }) own() {}
      @Get('free') @SkipSentinel() free() {}
    }
    const { get, statuses } = await start(Each, {}, { controllers: [Each, Shared] });
    const bodies = async (...paths) => {
      const all = [];
      for (const path of paths) all.push((await get(`/shared/${path}`)).body);
      return all;
    };
    expect([await statuses('/each/a', 2), await statuses('/each/b', 2)]).toEqual([
      [200, 429],
      [200, 429],
    ]);
    expect(await bodies('a', 'b', 'free', 'own', 'own', 'own')).toEqual(['', 'busy', '', '', '', 'busy']);
  });

  it('exempts a skipped method or class from a * rule and a tripped system rule', async () => {
    @Controller()
    class Shop {
      @Get('health') @SkipSentinel() health() {}
      @Get('list') list() {}
    }
    @Controller('ready')
    @SkipSentinel()
    class Ready {
      @Get() ready() {}
    }
    const rules = { flow: [{ resource: '*', count: 0 }], system: [{ qps: 0 }] };
    const { get, statuses } = await start(Shop, { rules }, { controllers: [Shop, Ready] });
    expect(new Set([...(await statuses('/health', 50)), ...(await statuses('/ready', 50))])).toEqual(
      new Set([200]),
    );
    expect(await get('/list')).toMatchObject({ status: 503, body: { code: 'SENTINEL_SYSTEM' } });
  });

  it('sheds before any other guard has run, and never to a handler', async () => {
    const guard = { canActivate: jest.fn(() => true) };
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ blockHandler: () => 'secret' })
      list() {}
    }
    const providers = [{ provide: APP_GUARD, useValue: guard }];
    const { statuses } = await start(Shop, { rules: { system: [{ qps: 1 }] } }, { providers });
    expect(await statuses('/', 3)).toEqual([200, 503, 503]);
    expect(guard.canActivate).toHaveBeenCalledTimes(1);
  });

  it('opens a breaker on recovered errors and hand-set 500s, but not on 400s', async () => {
    const degradeRules = [{ grade: 'error-count', count: 1, minRequestAmount: 2, timeWindow: 5 }] as const;
    @Controller()
    class Shop {
      @Get('recovered')
      @SentinelResource({
        degradeRules,
        fallback: (error) => (error instanceof BlockException ? 'open' : 'failed'),
      })
      recovered() {
        throw new Error('down');
      }
      @Get('filtered')
      @SentinelResource({ degradeRules })
      filtered() {
        throw new RangeError('down');
      }
      @Get('by-hand')
      @SentinelResource({ degradeRules })
      byHand(@Res() response) {
        response.status(500).send();
      }
      @Get('invalid/:id')
      @SentinelResource({ degradeRules })
      invalid(@Param('id', ParseIntPipe) _id: number) {}
    }
    @Catch(RangeError)
    class Hide {
      catch(_error, host) {
        host.switchToHttp().getResponse().status(200).send();
      }
    }
    const { get, statuses } = await start(Shop, {}, { providers: [{ provide: APP_FILTER, useClass: Hide }] });
    await statuses('/recovered', 2);
    expect((await get('/recovered')).body).toBe('open');
    expect(await statuses('/filtered', 3)).toEqual([200, 200, 503]);
    expect(await statuses('/by-hand', 3)).toEqual([500, 500, 503]);
    expect(new Set(await statuses('/invalid/x', 50))).toEqual(new Set([400]));
    expect((await get('/invalid/1')).status).toBe(200);
  });

  it("asks the app's own slot, with the route's arguments", async () => {
    const exits = [];
    const slot = {
      check: (call) => (call.options.args[0] === 'bad' ? call.refuse(2000) : undefined),
      exit: (call, outcome) => exits.push([call.resource, outcome]),
    };
    @Controller()
    class Shop {
      @Get(':id')
      @SentinelResource()
      find(@Param('id') _id: string) {}
    }
    const { get } = await start(Shop, { slots: [slot] });
    await get('/good');
    expect((await get('/bad')).headers.get('retry-after')).toBe('2');
    expect(exits).toEqual([['GET /:id', 'success']]);
  });

  it('refuses what is queued when the app closes, and lets running requests finish', async () => {
    const gate = new Gate();
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ flowRules: queue })
      async buy() {
        await gate.wait();
        return 'done';
      }
    }
    const { app, get, inFlight, sentinel } = await start(Shop);
    afterTest(() => gate.open());
    const init = { headers: { connection: 'close' } };
    const running = get('/', init);
    await until(() => gate.arrived);
    const queued = get('/', init);
    await until(() => inFlight() === 2);

    const closed = app.close();
    expect(await queued).toMatchObject({ status: 503, body: { code: 'SENTINEL_SYSTEM' } });
    gate.open();
    expect((await running).body).toBe('done');
    await closed;
    expect([gate.arrived, sentinel.resource('GET /').meter.inFlight]).toEqual([1, 0]);
  });
});

describe.each(PLATFORMS)('the name of a route on %s', (platform) => {
  it('is its template as served, with prefix, module path and version', async () => {
    @Controller({ path: 'products', version: '1' })
    class Products {
      @Get(':id') find() {}
      @Post(['new', 'import']) @Version(['1', '2']) add() {}
    }
    @Controller('health')
    class Health {
      @Get() check() {}
    }
    @Module({ controllers: [Products] })
    class Catalogue {}
    const flow = ['get:/api/v1/shop/products/{sku}', '/api/v2/shop/products/import'].map((resource) => ({
      resource,
      count: 1,
    }));
    const { sentinel, get, post, logs } = await startApp({
      platform,
      controllers: [Health],
      imports: [Catalogue, RouterModule.register([{ path: 'shop', module: Catalogue }])],
      options: { rules: { flow } },
      prepare: (app) =>
        app.setGlobalPrefix('api', { exclude: ['health'] }).enableVersioning({ type: VersioningType.URI }),
    });

    const statuses = [];
    for (let id = 0; id < 30; id++) statuses.push((await get(`/api/v1/shop/products/${id}?q=${id}`)).status);
    expect(statuses).toEqual([200, ...Array(29).fill(429)]);
    const add = async (path) => (await post(`/api/${path}`)).status;
    for (const path of ['v2/shop/products/new', 'v1/shop/products/import']) {
      expect([await add(path), await add(path)]).toEqual([201, 201]);
    }
    expect([await add('v2/shop/products/import'), await add('v2/shop/products/import')]).toEqual([201, 429]);
    expect(
      sentinel
        .resources()
        .map(({ name }) => name)
        .sort(),
    ).toEqual([
      'GET /api/v1/shop/products/:id',
      'GET /health',
      'POST /api/v1/shop/products/import',
      'POST /api/v1/shop/products/new',
      'POST /api/v2/shop/products/import',
      'POST /api/v2/shop/products/new',
    ]);
    expect(logs).toEqual([]);
  });
});

it.each(PLATFORMS)("tells a wildcard from a route's other paths on %s", async (platform) => {
  @Controller()
  class Shop {
    @Get(['index', 'files/*'])
    list() {}
  }
  const options = { rules: { flow: [{ resource: 'GET /files/*', count: 1 }] } };
  const { statuses } = await startApp({ platform, controllers: [Shop], options });
  expect([await statuses('/files/a', 2), await statuses('/index', 2)]).toEqual([
    [200, 429],
    [200, 200],
  ]);
});

it.each(PLATFORMS)('counts HEAD and every spelling of a URL against one route on %s', async (platform) => {
  @Controller()
  class Shop {
    @Get('users/:id')
    @SentinelResource({ flowRules: [{ count: 3 }] })
    find() {}
  }
  const { get, sentinel } = await startApp({ platform, controllers: [Shop] });
  for (const path of ['/users/1', '/users/%32?page=2']) expect((await get(path)).status).toBe(200);
  expect((await get('/users/3', { method: 'HEAD' })).status).toBe(200);
  expect((await get('/users/4', { method: 'HEAD' })).status).toBe(429);
  expect(sentinel.resources().map(({ name }) => name)).toEqual(['GET /users/:id']);
});

it("releases a request made with Fastify's inject", async () => {
  @Controller()
  class Shop {
    @Get()
    @SentinelResource({ flowRules: [{ grade: 'concurrency', count: 1 }] })
    list() {}
  }
  const { app } = await startApp({ platform: 'fastify', controllers: [Shop] });
  const inject = async () => (await (app as any).inject('/')).statusCode;
  expect([await inject(), await inject()]).toEqual([200, 200]);
});

it('drops the queued request of an HTTP/2 stream that is reset, and keeps the connection', async () => {
  let runs = 0;
  @Controller()
  class Shop {
    @Get()
    @SentinelResource({ flowRules: queue })
    buy() {
      return ++runs;
    }
  }
  const { url, clock, inFlight } = await startApp({
    platform: 'fastify',
    fastifyOptions: { http2: true },
    controllers: [Shop],
  });
  const session = connectHttp2(url);
  afterTest(() => session.destroy());
  const send = () => session.request({ ':path': '/' }).resume();
  await once(send(), 'close');
  await until(() => inFlight() === 0);
  const queued = send();
  await until(() => inFlight() === 1);
  queued.destroy();
  await until(() => inFlight() === 0);
  await clock.advance(5000);
  await once(send(), 'close');
  expect(runs).toBe(2);
});
