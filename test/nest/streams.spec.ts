import { PassThrough } from 'node:stream';
import { setImmediate as nextTurn } from 'node:timers/promises';
import {
  Controller,
  Get,
  Req,
  RequestTimeoutException,
  Res,
  Sse,
  StreamableFile,
  UseGuards,
  UseInterceptors,
} from '@nestjs/common';
import { APP_INTERCEPTOR } from '@nestjs/core';
import { lastValueFrom, mergeMap, of, race, Subject, throwError } from 'rxjs';
import { SentinelResource } from 'nestjs-sentinel';
import { Gate, SETUPS, startApp, until } from '../support/app.js';

const alone = { flowRules: [{ grade: 'concurrency', count: 1 }] } as const;
const none = [{ count: 0 }];

describe.each(SETUPS)('on $platform, protect: $protect', ({ platform, protect }) => {
  const start = (controller, options = {}, rest = {}) =>
    startApp({ platform, controllers: [controller], options: { protect, ...options }, ...rest });

  it.each(['/file', '/res'])('%s holds its slot until the stream has ended', async (path) => {
    const streams: PassThrough[] = [];
    const open = () => {
      const stream = new PassThrough();
      streams.push(stream);
      stream.write('first');
      return stream;
    };
    @Controller()
    @SentinelResource(alone)
    class Files {
      @Get('file')
      file() {
        return new StreamableFile(open());
      }
      @Get('res')
      res(@Res() response) {
        open().pipe(response.raw ?? response);
      }
    }
    const { get, inFlight } = await start(Files);
    for (const round of [0, 1]) {
      const download = get(path);
      await until(() => streams[round]);
      expect((await get(path)).status).toBe(429);
      streams[round].end(', last');
      expect((await download).body).toBe('first, last');
      await until(() => inFlight() === 0);
    }
  });

  it('does not take a long download for a slow call', async () => {
    const stream = new PassThrough();
    @Controller()
    class Files {
      @Get()
      @SentinelResource({ degradeRules: [{ count: 100, minRequestAmount: 1, timeWindow: 10 }] })
      file() {
        stream.write('first');
        return new StreamableFile(stream);
      }
    }
    const { url, clock, sentinel, inFlight } = await start(Files);
    const response = await fetch(url);
    await clock.advance(5000);
    stream.end();
    await response.text();
    await until(() => inFlight() === 0);
    expect(sentinel.breakers()[0].state).toBe('closed');
  });

  it("ends the response of a @Res() route with its handler's answer, or lets the handler send it", async () => {
    @Controller()
    class Shop {
      @Get('returns')
      @SentinelResource({ flowRules: none, blockHandler: () => ({ busy: true }) })
      returns(@Res() _response) {}
      @Get('silent')
      @SentinelResource({ flowRules: none, blockHandler: () => {} })
      silent(@Res() _response) {}
      @Get('sends')
      @SentinelResource({ flowRules: none, blockHandler: (_, response) => response.status(202).send('now') })
      sends(@Res() _response) {}
      @Get('later')
      @SentinelResource({
        flowRules: none,
        blockHandler: (_, response) => void setImmediate(() => response.send('later')),
      })
      later(@Res() _response) {}
      @Get('fails')
      @SentinelResource({ fallback: () => 'recovered' })
      fails(@Res() _response) {
        throw new Error('down');
      }
    }
    const { get, logs } = await start(Shop);
    const replies = await Promise.all(
      ['/returns', '/silent', '/sends', '/later', '/fails'].map((path) => get(path)),
    );
    expect(replies.map(({ body }) => body)).toEqual([{ busy: true }, '', 'now', 'later', 'recovered']);
    expect([replies[2].status, logs]).toEqual([202, []]);
  });

  it('does not leave open the reply of a @Res() route that fails halfway, whatever its fallback returns', async () => {
    @Controller()
    class Shop {
      @Get()
      @SentinelResource({ fallback: () => 'too late' })
      download(@Res() response) {
        (response.raw ?? response).write('half');
        throw new Error('down');
      }
    }
    const { get, sentinel } = await start(Shop);
    get('/').catch(() => {});
    await until(() => sentinel.resource('GET /').totals.errors === 1);
  });

  it('keeps the slot of a promise that runs on after a time-out', async () => {
    const [gate, timeUp] = [new Gate(), new Subject()];
    const timedOut = timeUp.pipe(mergeMap(() => throwError(() => new RequestTimeoutException())));
    @Controller()
    class Shop {
      @Get()
      @(protect === 'all' ? () => {} : SentinelResource())
      slow() {
        return gate.wait();
      }
    }
    const providers = [
      { provide: APP_INTERCEPTOR, useValue: { intercept: (_, next) => race(next.handle(), timedOut) } },
    ];
    const rules = { flow: [{ resource: 'GET /', ...alone.flowRules[0] }] };
    const { get, inFlight } = await start(Shop, { rules }, { providers });
    const first = get('/');
    await until(() => gate.arrived);
    timeUp.next(1);
    expect([(await first).status, (await get('/')).status]).toEqual([408, 429]);
    gate.open();
    await until(() => inFlight() === 0);
  });

  it('frees the slot of an Observable route whose client leaves', async () => {
    const source = new Subject();
    @Controller()
    class Shop {
      @Get()
      @SentinelResource(alone)
      never() {
        return source;
      }
    }
    const { get, inFlight } = await start(Shop);
    const abort = new AbortController();
    get('/', { signal: abort.signal }).catch(() => {});
    await until(() => source.observed);
    expect((await get('/')).status).toBe(429);
    abort.abort();
    await until(() => inFlight() === 0);
    expect(source.observed).toBe(false);
  });

  it('runs no Observable outside a slot, though its client left before the method returned it', async () => {
    const [gate, source] = [new Gate(), new Subject()];
    let socket;
    @Controller()
    class Shop {
      @Get()
      @UseInterceptors({ intercept: async (_, next) => of(await lastValueFrom(next.handle())) })
      @SentinelResource(alone)
      async late(@Req() request) {
        socket = request.socket;
        await gate.wait();
        return source;
      }
    }
    const { get, inFlight } = await start(Shop);
    const abort = new AbortController();
    get('/', { signal: abort.signal }).catch(() => {});
    await until(() => gate.arrived);
    abort.abort();
    await until(() => socket.closed);

    gate.open();
    await until(() => source.observed);
    await nextTurn();
    expect(inFlight()).toBe(1);
    source.next('done');
    source.complete();
    await until(() => inFlight() === 0);
  });

  describe('an event stream', () => {
    it('is refused with its real status, and holds its slot until the client leaves', async () => {
      const events = new Subject();
      @Controller()
      class Feed {
        @Sse()
        @SentinelResource(alone)
        watch() {
          return events;
        }
      }
      const { url, get, inFlight } = await start(Feed);
      const abort = new AbortController();
      const opening = fetch(url, { signal: abort.signal });
      await until(() => events.observed);
      events.next({ data: 'hello' });
      expect((await opening).status).toBe(200);
      expect(await get('/')).toMatchObject({ status: 429, body: { code: 'SENTINEL_FLOW' } });
      abort.abort();
      await until(() => inFlight() === 0);
    });

    it('sends nothing while it is queued, after the guards that sign the user in', async () => {
      const responses = [];
      const signIn = (context) => {
        const [request, response] = context.getArgs();
        responses.push(response.raw ?? response);
        return Boolean((request.user = 'ann'));
      };
      @Controller()
      class Feed {
        @UseGuards({ canActivate: signIn })
        @Sse()
        @SentinelResource({
          flowRules: [{ count: 1, limitApp: 'ann', controlBehavior: 'queue', maxQueueingTimeMs: 5000 }],
        })
        watch() {
          return of({ data: 'hello' });
        }
      }
      const { get, clock, sentinel, inFlight } = await start(Feed, { origin: 'user' });
      await get('/');
      await until(() => inFlight() === 0);
      const second = get('/');
      await until(() => inFlight() === 1);
      const third = get('/');
      await until(() => inFlight() === 2);
      await clock.advance(1000);
      expect((await second).body).toContain('data: hello');
      expect(responses[2].headersSent).toBe(false);
      await sentinel.close();
      expect((await third).status).toBe(503);
    });

    it("can be answered by a handler's own stream", async () => {
      @Controller()
      class Feed {
        @Sse()
        @SentinelResource({ flowRules: none, blockHandler: () => of({ data: 'busy' }) })
        watch() {}
      }
      expect((await (await start(Feed)).get('/')).body).toContain('data: busy');
    });
  });
});
