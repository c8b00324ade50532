import {
  Body,
  Catch,
  Controller,
  createParamDecorator,
  Get,
  Ip,
  Param,
  ParseIntPipe,
  Post,
  UnauthorizedException,
  UseFilters,
  UseGuards,
} from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { SentinelResource } from 'nestjs-sentinel';
import { Gate, SETUPS, startApp, until } from '../support/app.js';

describe.each(SETUPS)('on $platform, protect: $protect', ({ platform, protect }) => {
  async function start(resource, options = {}, rest = {}) {
    @Controller()
    class Shop {
      @Post()
      @SentinelResource(resource)
      buy() {}
    }
    const started = await startApp({
      platform,
      controllers: [Shop],
      options: { protect, ...options },
      ...rest,
    });
    const each = async (values, send) => {
      const statuses = [];
      for (const value of values) statuses.push((await send(value)).status);
      return statuses;
    };
    const withHeader = (name, values) =>
      each(values, (value) => started.post('/', {}, { headers: value ? { [name]: value } : {} }));
    return {
      ...started,
      withHeader,
      withBodies: (bodies) => each(bodies, (body) => started.post('/', body)),
    };
  }
  const per = (key) => ({ paramFlowRules: [{ key, count: 1 }] });
  const oneProxy =
    platform === 'express'
      ? { prepare: (app) => app.set('trust proxy', 'loopback') }
      : { fastifyOptions: { trustProxy: '127.0.0.1' } };

  it('keeps a client in one bucket whatever it forwards, and warns once', async () => {
    const { withHeader, logs } = await start(per('ip'));
    expect(await withHeader('x-forwarded-for', ['192.0.2.1', '192.0.2.2', '192.0.2.3'])).toEqual([
      201, 429, 429,
    ]);
    expect(logs).toEqual([expect.stringContaining('trusts no proxy')]);
  });

  it.each([
    ['two clients', '192.0.2.1', '192.0.2.2', 201],
    ['two ports', '192.0.2.5:1111', '192.0.2.5:2222', 429],
    ['a forged first hop', '192.0.2.5', '198.51.100.1, 192.0.2.5', 429],
    ['IPv4 written as IPv6', '192.0.2.5', '::ffff:192.0.2.5', 429],
    ['one /64', '2001:db8:0:1::1', '[2001:DB8:0:1:ffff::2]:443', 429],
    ['two /64s', '2001:db8:0:1::1', '2001:db8:0:2::1', 201],
  ])('behind a trusted proxy, tells %s', async (_, first, second, status) => {
    const { withHeader, logs } = await start(per('ip'), {}, oneProxy);
    expect([await withHeader('x-forwarded-for', [first, second]), logs]).toEqual([[201, status], []]);
  });

  it('limits by a field of the body, in whatever form it is sent', async () => {
    const { withBodies, logs } = await start(per('body.userId'));
    const long = 'x'.repeat(90_000);
    const bodies = (...ids) => ids.map((userId) => ({ userId }));
    expect(await withBodies(bodies(1, '1', 2, long, long))).toEqual([201, 429, 201, 201, 429]);
    expect(await withBodies(bodies([1], undefined, { a: 1 }, { a: 2 }, [3], null))).toEqual([
      429, 201, 429, 429, 429, 429,
    ]);
    expect(logs).toEqual([expect.stringContaining('share one bucket')]);
  });

  it.each([
    ['a header in any letter case', 'headers.X-Api-Key'],
    ['a function', (request, context) => context.getHandler().name + request.headers['x-api-key']],
    ['a named selector', 'apiKey'],
  ])('limits by %s', async (_, key) => {
    const { withHeader } = await start(per(key), {
      selectors: { apiKey: (request) => request.headers['x-api-key'] },
    });
    expect(await withHeader('x-api-key', ['a', 'a', 'b'])).toEqual([201, 429, 201]);
  });

  it('takes a selector that throws for no value, and warns once', async () => {
    const { withBodies, logs } = await start(per((request) => request.body.user.id));
    expect(await withBodies([{}, {}, { user: { id: 1 } }])).toEqual([201, 429, 201]);
    expect(logs.filter((line) => line.includes('threw'))).toHaveLength(1);
  });

  it('takes a promise for no value, says why, and survives its rejection', async () => {
    const { withBodies, logs } = await start(per(() => Promise.reject(new Error('no such user'))));
    expect(await withBodies([{}, {}])).toEqual([201, 429]);
    expect(logs.filter((line) => line.includes('not a promise'))).toHaveLength(1);
  });

  it('admits only the origins on an allow list, and no origin only past a deny list', async () => {
    const origin = 'headers.x-app';
    const allow = await start({ authorityRules: [{ limitApp: 'a,b' }], fallback: () => 'never' }, { origin });
    expect(await allow.withHeader('x-app', ['a', 'c', 'ab', undefined])).toEqual([201, 403, 403, 403]);
    const deny = await start({ authorityRules: [{ limitApp: 'a', strategy: 'deny' }] }, { origin });
    expect(await deny.withHeader('x-app', ['a', undefined])).toEqual([403, 201]);
  });

  it('weighs a call by a selector, and answers a cost that is none with 400', async () => {
    const { withBodies } = await start({ flowRules: [{ count: 10 }], cost: 'body.items' });
    const costs = [-5, 'many', '', [1], '6', 5, undefined, 3, 1];
    expect(await withBodies(costs.map((items) => ({ items })))).toEqual([
      400, 400, 400, 400, 201, 429, 201, 201, 429,
    ]);
  });

  it('lets a prioritized call wait for room', async () => {
    const { post, clock, inFlight } = await start({ flowRules: [{ count: 1 }], prioritized: 'query.vip' });
    await post('/');
    await clock.advance(700);
    expect((await post('/?vip=false')).status).toBe(429);
    const vip = post('/?vip=1');
    await until(() => inFlight() === 1);
    await clock.advance(400);
    expect((await vip).status).toBe(201);
  });

  it("reads paramIdx from what the parameter's decorator names, with overrides", async () => {
    const Tenant = createParamDecorator((name, context) => context.switchToHttp().getRequest().query[name]);
    const paramFlowItemList = [{ object: '2', classType: 'int', count: 2 }];
    @Controller()
    class Shop {
      @Get('products/:id')
      @SentinelResource({ paramFlowRules: [{ paramIdx: -1, count: 1, paramFlowItemList }] })
      find(@Ip() _ip: string, @Param('id', ParseIntPipe) _id: number) {}
      @Get('custom')
      @SentinelResource({ paramFlowRules: [{ paramIdx: 0, count: 1 }] })
      custom(@Tenant('tenant') _tenant: string) {}
    }
    const { statuses } = await startApp({ platform, controllers: [Shop], options: { protect } });
    expect(await statuses('/products/2', 3)).toEqual([200, 200, 429]);
    for (const path of ['/products/1', '/custom?tenant=a', '/custom?tenant=b']) {
      expect(await statuses(path, 2)).toEqual([200, 429]);
    }
  });

  it("counts, with beforeGuards, what the root module's own guard refuses", async () => {
    const deny = { canActivate: () => Promise.reject(new UnauthorizedException()) };
    const resource = { beforeGuards: true, flowRules: [{ count: 5 }], blockHandler: () => 'never' };
    const { withBodies, inFlight } = await start(
      resource,
      {},
      { providers: [{ provide: APP_GUARD, useValue: deny }] },
    );
    expect(await withBodies(Array(6).fill({}))).toEqual([401, 401, 401, 401, 401, 429]);
    expect(inFlight()).toBe(0);
  });

  describe('a lockout', () => {
    async function startLogin(...filters) {
      const gate = new Gate();
      const checkPassword = async (context) => {
        const { body } = context.switchToHttp().getRequest();
        if (body.slow) await gate.wait();
        if (body.password !== 'right') throw new UnauthorizedException();
        return true;
      };
      @Controller()
      class Auth {
        @Post()
        @UseGuards({ canActivate: checkPassword })
        @UseFilters(...filters)
        @SentinelResource({
          beforeGuards: true,
          paramFlowRules: [{ key: 'body.email', count: 5, durationInSec: 900, countOnly: 'failures' }],
        })
        login(@Body() _body: unknown) {}
      }
      const started = await startApp({ platform, controllers: [Auth], options: { protect } });
      const login = async (email, password, slow = false, init = {}) =>
        (await started.post('/', { email, password, slow }, init)).status;
      return { ...started, gate, login };
    }

    it('charges wrong passwords only, however the account is spelt, and ends', async () => {
      const { login, clock } = await startLogin();
      for (let time = 0; time < 8; time++) expect(await login('bob@x', 'right')).toBe(201);
      for (const email of ['bob@x', 'Bob@x', ' bob@x', 'BOB@X', 'bob@x '])
        expect(await login(email, 'wrong')).toBe(401);
      expect([await login('bob@x', 'right'), await login('ann@x', 'right')]).toEqual([429, 201]);
      await clock.advance(901_000);
      expect(await login('bob@x', 'right')).toBe(201);
    });

    it('gives parallel guesses no extra tries, nor ones that hang up', async () => {
      const { login, gate, sentinel, inFlight } = await startLogin();
      const abort = new AbortController();
      for (let guess = 0; guess < 20; guess++)
        login('bob@x', 'wrong', true, { signal: abort.signal }).catch(() => {});
      await until(() => sentinel.resource('POST /').totals.refused.param === 15);
      abort.abort();
      await until(() => inFlight() === 0);
      gate.open();
      expect([gate.arrived, await login('bob@x', 'right')]).toEqual([5, 429]);
    });

    it('charges a failure that a filter turns into a page', async () => {
      @Catch(UnauthorizedException)
      class TryAgain {
        catch(_error, host) {
          host.switchToHttp().getResponse().status(200).send('Try again');
        }
      }
      const { login } = await startLogin(new TryAgain());
      for (let time = 0; time < 5; time++) expect(await login('bob@x', 'wrong')).toBe(200);
      expect(await login('bob@x', 'wrong')).toBe(429);
    });
  });
});
