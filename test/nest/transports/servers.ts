import { ApolloDriver } from '@nestjs/apollo';
import { Body, Controller, Post } from '@nestjs/common';
import { Args, GraphQLModule, Mutation, Query, Resolver } from '@nestjs/graphql';
import { MercuriusDriver } from '@nestjs/mercurius';
import { GrpcMethod, MessagePattern, Payload, Transport } from '@nestjs/microservices';
import { WsAdapter } from '@nestjs/platform-ws';
import { MessageBody, SubscribeMessage, WebSocketGateway } from '@nestjs/websockets';
import { compileApp, afterTest, startApp, type AppSetup, type Platform } from '../../support/app.js';
import * as clients from './clients.js';

/** One way into an application, for a class whose method `act(id)` returns `{ text }`. */
export interface Way {
  readonly name: string;
  readonly onClass: ClassDecorator;
  readonly onMethod: MethodDecorator;
  readonly onId: ParameterDecorator;
  /** The default name of `Shop.act`. */
  readonly resource: string;
  /** The selector of the message, and how a guard finds it. */
  readonly dataPath: string;
  dataIn(args: any[]): any;
  /** The transport's own status for flow, authority and system refusals. */
  readonly statuses: readonly [unknown, unknown, unknown];
  start(shop: any, setup: AppSetup): Promise<{ app; clock; logs: string[]; connect(): any }>;
}

const ERROR = ['error', 'error', 'error'] as const;

const asController = (shop, setup: AppSetup) => ({ ...setup, controllers: [shop] });
const asProvider = (shop, setup: AppSetup) => ({ ...setup, providers: [shop, ...(setup.providers ?? [])] });

async function serve(setup: AppSetup, connect: (port: number) => unknown) {
  const { app, clock, logs, port } = await startApp(setup);
  return { app, clock, logs, connect: () => connect(port) };
}

const http = (platform: Platform): Way => ({
  name: platform,
  onClass: Controller(),
  onMethod: Post('act'),
  onId: Body('id'),
  resource: 'POST /act',
  dataPath: 'body',
  dataIn: ([request]) => request.body,
  statuses: [429, 403, 503],
  start: (shop, setup) => serve({ ...asController(shop, setup), platform }, clients.httpClient),
});

const typeDefs = `
  type Reply { text: String }
  type Query { act(id: String): Reply }
  type Mutation { act(id: String): Reply }
`;

const graphql = (name: string, driver, platform: Platform, operation: 'query' | 'mutation'): Way => ({
  name: `a ${operation} on ${name} and ${platform}`,
  onClass: Resolver() as ClassDecorator,
  onMethod: operation === 'query' ? Query() : Mutation(),
  onId: Args('id'),
  resource: 'Shop.act',
  dataPath: 'body.variables',
  dataIn: ([, , context]) => context.req.body.variables,
  statuses: ERROR,
  start: (shop, setup) =>
    serve(
      { ...asProvider(shop, setup), platform, imports: [GraphQLModule.forRoot({ driver, typeDefs })] },
      (port) => clients.graphqlClient(port, operation),
    ),
});

const gateway = (name: 'socket.io' | 'ws'): Way => ({
  name,
  onClass: WebSocketGateway(),
  onMethod: SubscribeMessage('act'),
  onId: MessageBody('id'),
  resource: 'Shop.act',
  dataPath: 'data',
  dataIn: ([, data]) => data,
  statuses: ERROR,
  start: (shop, setup) =>
    name === 'ws'
      ? serve(
          { ...asProvider(shop, setup), prepare: (app) => app.useWebSocketAdapter(new WsAdapter(app)) },
          clients.wsClient,
        )
      : serve(asProvider(shop, setup), clients.socketIoClient),
});

export type Hosting = 'alone' | 'hybrid' | 'hybrid with inheritAppConfig';

export async function startMicroservice(kind: 'TCP' | 'gRPC', hosting: Hosting, setup: AppSetup) {
  const port = await clients.freePort();
  const listener: any =
    kind === 'TCP'
      ? { transport: Transport.TCP, options: { host: '127.0.0.1', port } }
      : { transport: Transport.GRPC, options: { ...clients.PROTO, url: `127.0.0.1:${port}` } };
  const connect = (): any => (kind === 'TCP' ? clients.tcpClient(port) : clients.grpcClient(port));
  if (hosting !== 'alone') {
    const prepare = (app) => {
      app.connectMicroservice(listener, { inheritAppConfig: hosting !== 'hybrid' });
      return app.startAllMicroservices();
    };
    return serve({ ...setup, prepare }, connect);
  }
  const { module, clock, logs } = await compileApp(setup);
  const app = module.createNestMicroservice(listener);
  afterTest(() => app.close());
  await app.listen();
  return { app, clock, logs, connect };
}

const microservice = (kind: 'TCP' | 'gRPC', hosting: Hosting): Way => ({
  name: `${kind}, ${hosting}`,
  onClass: Controller(),
  onMethod: kind === 'TCP' ? MessagePattern('act') : GrpcMethod('Shop', 'Act'),
  onId: Payload('id'),
  resource: 'Shop.act',
  dataPath: 'data',
  dataIn: ([data]) => data,
  statuses: kind === 'TCP' ? ERROR : [8, 7, 14],
  start: (shop, setup) => startMicroservice(kind, hosting, asController(shop, setup)),
});

export const WAYS: Way[] = [
  http('express'),
  http('fastify'),
  graphql('Apollo', ApolloDriver, 'express', 'query'),
  graphql('Apollo', ApolloDriver, 'fastify', 'mutation'),
  graphql('Mercurius', MercuriusDriver, 'fastify', 'query'),
  graphql('Mercurius', MercuriusDriver, 'fastify', 'mutation'),
  gateway('socket.io'),
  gateway('ws'),
  microservice('TCP', 'alone'),
  microservice('TCP', 'hybrid'),
  microservice('TCP', 'hybrid with inheritAppConfig'),
  microservice('gRPC', 'alone'),
  microservice('gRPC', 'hybrid'),
  microservice('gRPC', 'hybrid with inheritAppConfig'),
];
