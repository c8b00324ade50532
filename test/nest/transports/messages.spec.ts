import { once } from 'node:events';
import {
  Catch,
  Controller,
  Injectable,
  UseFilters,
  UseGuards,
  UseInterceptors,
  UsePipes,
} from '@nestjs/common';
import { APP_FILTER, ExternalContextCreator } from '@nestjs/core';
import {
  BaseRpcExceptionFilter,
  EventPattern,
  GrpcMethod,
  GrpcStreamMethod,
  MessagePattern,
  Payload,
  Transport,
} from '@nestjs/microservices';
import { BaseWsExceptionFilter, SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { firstValueFrom, lastValueFrom, map, Observable, race, Subject, throwError, toArray } from 'rxjs';
import { BlockException, Sentinel, SentinelResource } from 'nestjs-sentinel';
import { inFlightIn, MODES, startApp, until } from '../../support/app.js';
import { freePort, grpcAnswer, socketIoClient } from './clients.js';
import { startMicroservice } from './servers.js';

const none = { flowRules: [{ count: 0 }] };

it('counts an undecorated handler that runs on after a time-out against a system rule', async () => {
  const [work, timeOut] = [new Subject<void>(), new Subject<void>()];
  @Controller()
  class Shop {
    @MessagePattern('act')
    @UseInterceptors({ intercept: (_, next) => race(next.handle(), timeOut.pipe(map(() => 'too late'))) })
    act() {
      return firstValueFrom(work);
    }
  }
  const { app, connect } = await startMicroservice('TCP', 'alone', {
    controllers: [Shop],
    options: { rules: { system: [{ maxThread: 1 }] } },
  });
  const client = await connect();
  const first = lastValueFrom(client.proxy.send('act', {}));
  await until(() => work.observed);
  timeOut.next();
  timeOut.complete();
  expect(await first).toBe('too late');
  expect(inFlightIn(app.get(Sentinel))).toBe(1);
  work.next();
  await until(() => inFlightIn(app.get(Sentinel)) === 0);
});

describe.each(MODES)('protect: %s', (protect) => {
  async function serve(kind: 'TCP' | 'gRPC', controller, providers = []) {
    const { app, clock, connect } = await startMicroservice(kind, 'alone', {
      controllers: [controller],
      providers,
      options: { protect },
    });
    const sentinel: Sentinel = app.get(Sentinel);
    return { clock, sentinel, client: await connect(), inFlight: () => inFlightIn(sentinel) };
  }

  it('limits events, and keeps a queued one whose sender has gone', async () => {
    const handled = [];
    @Controller()
    class Shop {
      @EventPattern('sold')
      @SentinelResource({ flowRules: [{ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 1500 }] })
      sold(id: number) {
        handled.push(id);
      }
    }
    const { client, clock, sentinel, inFlight } = await serve('TCP', Shop);
    for (const id of [1, 2, 3]) await lastValueFrom(client.proxy.emit('sold', id), { defaultValue: 0 });
    await until(() => sentinel.resource('Shop.sold').totals.refused.flow === 1);
    const closed = once(client.proxy.unwrap(), 'close');
    client.leave();
    await closed;
    await clock.advance(1000);
    await until(() => inFlight() === 0);
    expect(handled).toEqual([1, 2]);
  });

  it("holds a gRPC stream's slot until the client cancels", async () => {
    const replies = new Subject();
    @Controller()
    class Shop {
      @GrpcMethod('Shop', 'Watch')
      @SentinelResource({ flowRules: [{ grade: 'concurrency', count: 1 }] })
      watch() {
        return replies;
      }
    }
    const { client, inFlight } = await serve('gRPC', Shop);
    const first = client.stub.watch({}).on('error', () => {});
    await until(() => replies.observed);
    const [error] = await once(client.stub.watch({}).resume(), 'error');
    expect(grpcAnswer(error)).toMatchObject({ status: 8, code: 'SENTINEL_FLOW' });
    first.cancel();
    await until(() => inFlight() === 0);
  });

  it("loses none of a gRPC client's stream while it is queued, in either order of decorators", async () => {
    const queued = SentinelResource({
      flowRules: [{ count: 1, controlBehavior: 'queue', maxQueueingTimeMs: 1500 }],
    });
    const streamed = GrpcStreamMethod('Shop', 'Upload');
    for (const [above, below] of [
      [queued, streamed],
      [streamed, queued],
    ]) {
      @Controller()
      class Shop {
        @above
        @below
        upload(orders: Observable<{ id: string }>) {
          return orders.pipe(
            toArray(),
            map((all) => ({ text: all.map(({ id }) => id).join() })),
          );
        }
      }
      const { client, clock, inFlight } = await serve('gRPC', Shop);
      const upload = () =>
        new Promise((resolve) => {
          const stream = client.stub.upload((error, reply) =>
            resolve(error ? grpcAnswer(error).code : reply.text),
          );
          for (const id of 'abc') stream.write({ id });
          stream.end();
        });
      expect(await upload()).toBe('a,b,c');
      await until(() => inFlight() === 0);
      const second = upload();
      await until(() => inFlight() === 1);
      expect(await upload()).toBe('SENTINEL_FLOW');
      await clock.advance(1000);
      expect(await second).toBe('a,b,c');
    }
  });

  it("keeps a gRPC client's IPv6 connections in one bucket", async () => {
    const peers = ['2001:db8::1:50001', '2001:db8::1:50002', '2001:db8:0:0:1:2:3:4:50003', '2001:db9::1:443'];
    // Not every machine has IPv6, so the guard gives each call a peer as grpc-js writes them: with no brackets.
    const fromNextPeer = (context) => {
      const peer = peers.shift();
      context.getArgByIndex(2).getPeer = () => peer;
      return true;
    };
    @Controller()
    class Shop {
      @GrpcMethod('Shop', 'Act')
      @UseGuards({ canActivate: fromNextPeer })
      @SentinelResource({ paramFlowRules: [{ key: 'ip', count: 1 }] })
      act() {
        return { text: 'ok' };
      }
    }
    const { client } = await serve('gRPC', Shop);
    const codes = [];
    while (peers.length > 0) codes.push((await client.act()).code);
    expect(codes).toEqual([undefined, 'SENTINEL_PARAM', 'SENTINEL_PARAM', undefined]);
  });

  it("shows a message's pipes nothing but its payload", async () => {
    const transform = jest.fn((value) => value);
    @Controller()
    class Shop {
      @MessagePattern('act')
      @UsePipes({ transform })
      @SentinelResource()
      act(@Payload('id') id: string) {
        return { text: id };
      }
    }
    await (await serve('TCP', Shop)).client.act('a');
    expect(transform.mock.calls.map(([value]) => value)).toEqual(['a']);
  });

  it("gives a microservice's own filters an RpcException that is a BlockException", async () => {
    @Controller()
    class Shop {
      @MessagePattern('act')
      @SentinelResource(none)
      act() {}
    }
    @Catch()
    class Everything extends BaseRpcExceptionFilter {}
    @Catch(BlockException)
    class Restyle {
      catch = ({ kind }) => throwError(() => ({ code: kind }));
    }
    const codeWith = async (useClass) =>
      (await (await serve('TCP', Shop, [{ provide: APP_FILTER, useClass }])).client.act()).code;
    expect([await codeWith(Everything), await codeWith(Restyle)]).toEqual(['SENTINEL_FLOW', 'flow']);
  });

  it("gives a gateway's own filter a WsException, with the decorator on the class", async () => {
    @Catch()
    class Everything extends BaseWsExceptionFilter {
      catch(error, host) {
        caught.push(error);
        super.catch(error, host);
      }
    }
    const caught = [];
    @WebSocketGateway()
    @SentinelResource(none)
    @UseFilters(new Everything())
    class Shop {
      @SubscribeMessage('act')
      act() {}
    }
    const { port } = await startApp({ providers: [Shop], options: { protect } });
    expect((await (await socketIoClient(port)).act()).code).toBe('SENTINEL_FLOW');
    expect(caught).toEqual([expect.any(BlockException)]);
  });

  // A library that names no context type gets Nest's default, though it has no request and no response.
  it.each(['amqp', 'http'])(
    'protects a handler of an unknown transport typed %s, counting each call once',
    async (type) => {
      @Injectable()
      class Consumer {
        @SentinelResource({ flowRules: [{ count: 2 }] })
        async decorated(message) {
          return message;
        }
        plain(message) {
          return message;
        }
      }
      const { app, inFlight } = await startApp({
        providers: [Consumer],
        options: { protect, origin: 'data.from' },
      });
      const consumer = app.get(Consumer);
      const [decorated, plain] = ['decorated', 'plain'].map((key) =>
        app
          .get(ExternalContextCreator)
          .create(consumer, consumer[key], key, undefined, undefined, undefined, undefined, undefined, type),
      );
      expect([await decorated(1), await decorated(2), await plain(null)]).toEqual([1, 2, null]);
      await expect(decorated(3)).rejects.toMatchObject({ code: 'SENTINEL_FLOW' });
      expect(inFlight()).toBe(0);
    },
  );
});

it('follows a source once in a hybrid app whose listener is initialised late', async () => {
  const subscribe = jest.fn((subscriber) => subscriber.next({}));
  const options = { host: '127.0.0.1', port: await freePort() };
  await startApp({
    options: { sources: [new Observable(subscribe)] },
    prepare(app) {
      app.connectMicroservice({ transport: Transport.TCP, options }, { deferInitialization: true });
      return app.startAllMicroservices();
    },
  });
  expect(subscribe).toHaveBeenCalledTimes(1);
});
