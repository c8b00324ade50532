import {
  All,
  BadRequestException,
  Catch,
  Controller,
  Inject,
  Injectable,
  Module,
  Post,
  Body,
  UnauthorizedException,
  VersioningType,
} from '@nestjs/common';
import { APP_FILTER, APP_GUARD, APP_INTERCEPTOR, APP_PIPE } from '@nestjs/core';
import helmet from 'helmet';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { map, of } from 'rxjs';
import { PLATFORMS, startApp } from '../support/app';
import { limitOf, startConsole, TOKEN } from './console-app';

const READS = [
  'status',
  'instances',
  'resources',
  'traffic',
  'callers',
  'tree',
  'breakers',
  'changes',
  'rules',
  'rules/effective',
  'rules/layers',
];

@Injectable()
class Sessions {
  userOf(cookie?: string) {
    return cookie === 'session=1' ? { id: 'operator' } : undefined;
  }
}

@Module({ providers: [Sessions], exports: [Sessions] })
class SessionModule {}

@Injectable()
class SessionGuard {
  constructor(@Inject(Sessions) private readonly sessions: Sessions) {}

  canActivate(context: any) {
    const request = context.switchToHttp().getRequest();
    request.user = this.sessions.userOf(request.headers.cookie);
    if (!request.user) throw new UnauthorizedException();
    return true;
  }
}

const WITH_GUARD = { guard: SessionGuard, imports: [SessionModule] };

describe('the console’s options', () => {
  it.each([
    [{}, 'it needs a token or a guard'],
    [{ token: undefined }, 'it needs a token or a guard'],
    [{ token: ' ' }, 'token must be printable ASCII, and not blank'],
    [{ token: TOKEN, guard: SessionGuard }, 'not both'],
    [{ guard: {} }, 'guard must have a canActivate method'],
    [{ token: TOKEN, path: '/' }, 'path must be plain segments'],
    [{ token: TOKEN, path: 'a/:b' }, 'path must be plain segments'],
  ])('stop the boot for %j', async (options, message) => {
    await expect(startConsole({ console: options })).rejects.toThrow(message);
  });

  it('stop the boot when either forRoot() is forgotten', async () => {
    const alone = startApp({ options: false, imports: [SentinelConsoleModule.forRoot({ token: TOKEN })] });
    await expect(alone).rejects.toThrow('needs SentinelModule.forRoot()');
    await expect(startApp({ imports: [SentinelConsoleModule] })).rejects.toThrow('not the bare class');
  });

  it('can come from a factory, with a token that ends in a line break', async () => {
    const useFactory = async () => ({ token: `${TOKEN}\n`, path: '/ops/flow/' });
    const app = await startApp({ imports: [SentinelConsoleModule.forRootAsync({ useFactory })] });
    expect(
      (await app.get('/ops/flow/api/rules', { headers: { authorization: `bearer ${TOKEN}` } })).status,
    ).toBe(200);
    expect((await app.get('/sentinel')).status).toBe(404);
  });
});

describe.each(PLATFORMS)('access to the console on %s', (platform) => {
  it.each(['', 'Bearer', `Bearer ${TOKEN}x`, `Basic ${TOKEN}`, TOKEN])(
    'is refused to "%s"',
    async (authorization) => {
      const app = await startConsole({ platform });
      const replies = [
        ...READS.map((path) => app.send('GET', path, undefined, { authorization })),
        app.send('PUT', 'rules', limitOf(0), { authorization }),
        app.send('PUT', 'breakers', { resource: 'stock', state: 'open' }, { authorization }),
        app.send('POST', 'rules/check', { kind: 'flow' }, { authorization }),
      ];
      for (const { status, headers } of await Promise.all(replies)) {
        expect([status, headers.get('www-authenticate')]).toEqual([401, 'Bearer']);
      }
      expect(await app.read('changes')).toEqual([]);
    },
  );

  it('serves a page that holds none of the app’s data and cannot be framed', async () => {
    const app = await startConsole({ platform });
    for (const path of ['/sentinel', '/sentinel/', '/sentinel?from=chat']) {
      const { status, headers, body } = await app.get(path);
      expect([status, headers.get('content-type')]).toEqual([200, 'text/html; charset=utf-8']);
      expect(headers.get('content-security-policy')).toContain("frame-ancestors 'none'");
      expect(body).not.toMatch(new RegExp(`${TOKEN}|GET /stock`));
    }
  });

  it('asks a guard, and logs the user that it found', async () => {
    const app = await startConsole({ platform, console: WITH_GUARD });
    expect((await app.send('GET', 'rules')).status).toBe(401);
    const headers = { cookie: 'session=1', origin: app.url };
    expect((await app.send('PUT', 'rules', limitOf(1), headers)).status).toBe(200);
    expect((await app.send('GET', 'changes', undefined, headers)).body[0].by).toBe('operator at 127.0.0.1');
  });

  it.each([
    ['false', () => false, 403],
    ['a promise of false', async () => false, 403],
    ['an Observable of false', () => of(false), 403],
    ['an Observable of true', () => of(true), 200],
    ['a rejection', () => Promise.reject(new Error('the database is away')), 500],
  ])('follows a guard that gives %s', async (_name, canActivate, status) => {
    const app = await startConsole({ platform, console: { guard: { canActivate } } });
    const reply = await app.send('GET', 'rules');
    expect(reply.status).toBe(status);
    expect(JSON.stringify(reply.body)).not.toContain('database');
  });

  it.each([
    { 'sec-fetch-site': 'cross-site' },
    { 'sec-fetch-site': 'same-site' },
    { origin: 'http://other.test' },
    { origin: 'null' },
  ])('is refused to a signed-in browser that sends %j, whatever the app’s CORS allows', async (sent) => {
    const prepare = (app: any) => app.enableCors({ origin: true, credentials: true });
    const app = await startConsole({ platform, console: WITH_GUARD, prepare });
    const headers = { cookie: 'session=1', ...sent };
    expect((await app.send('PUT', 'rules', limitOf(0), headers)).status).toBe(403);
    expect((await app.send('GET', 'rules', undefined, headers)).status).toBe(403);
    expect(app.limits()).toEqual([100]);
  });

  it('stays open while every other request is refused, and is no resource itself', async () => {
    const app = await startConsole({ platform });
    await app.putRules({ ...limitOf(0, '*'), system: [{ qps: 0 }] });
    expect((await app.get('/products')).status).toBe(503);
    expect((await app.get('/sentinel')).status).toBe(200);
    for (const path of READS) expect((await app.send('GET', path)).status).toBe(200);
    expect(JSON.stringify(await app.read('resources'))).not.toContain('sentinel');
    await app.putRules({});
    expect((await app.get('/products')).status).toBe(200);
  });

  it('works beside the app’s guard, interceptor, pipe, filter, prefix, versions and helmet', async () => {
    @Catch()
    class Teapot {
      catch(_error: unknown, host: any) {
        host.switchToHttp().getResponse().status(418).send('teapot');
      }
    }
    const refuse = () => {
      throw new BadRequestException();
    };
    const app = await startConsole({
      platform,
      providers: [
        { provide: APP_GUARD, useValue: { canActivate: () => false } },
        { provide: APP_PIPE, useValue: { transform: refuse } },
        { provide: APP_FILTER, useClass: Teapot },
        {
          provide: APP_INTERCEPTOR,
          useValue: { intercept: (_: any, next: any) => next.handle().pipe(map((data) => ({ data }))) },
        },
      ],
      prepare: (app) =>
        app
          .use(helmet())
          .setGlobalPrefix('api')
          .enableVersioning({ type: VersioningType.URI, defaultVersion: '1' }),
    });
    expect((await app.get('/api/v1/products')).status).toBe(418);
    expect((await app.putRules(limitOf(1))).body).toEqual(limitOf(1));
    expect((await app.putRules('{')).status).toBe(400);
    const { headers } = await app.get('/sentinel');
    expect(headers.get('content-security-policy')).toMatch(/^default-src 'none'; script-src 'sha256-[^,]*$/);
  });

  it('follows the app’s own rewriting of addresses', async () => {
    const rewriteUrl = ({ url }: any) => url.replace(/^\/stage/, '');
    const rewrite = (request: any, _response: unknown, next: () => void) => {
      request.url = rewriteUrl(request);
      next();
    };
    const prepare = (app: any) => platform === 'express' && app.use(rewrite);
    const app = await startConsole({ platform, prepare, fastifyOptions: { rewriteUrl } });
    expect((await app.get('/stage/sentinel')).status).toBe(200);
    const headers = { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json' };
    await app.get('/stage/sentinel/api/rules', { method: 'PUT', headers, body: JSON.stringify(limitOf(1)) });
    expect(app.limits()).toEqual([1]);
  });

  it('is not hidden by a catch-all route, and leaves the app’s paths and bodies alone', async () => {
    @Controller()
    class CatchAll {
      @Post('sentinels/api/echo')
      echo(@Body() body: unknown) {
        return body;
      }

      @All('*')
      any() {
        return 'app';
      }
    }
    const app = await startConsole({ platform, controllers: [CatchAll] });
    expect(await app.read('rules')).toEqual({});
    expect((await app.get('/sentinels')).body).toBe('app');
    expect((await app.post('/sentinels/api/echo', { a: 1 })).body).toEqual({ a: 1 });
  });
});
