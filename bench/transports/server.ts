// One handler that returns its input, on each transport.
import { Controller, type INestApplication, type INestApplicationContext, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import type { MicroserviceOptions } from '@nestjs/microservices';
import { freePort } from '../support/index.js';
import { createApp, listen, moduleOf, type Platform } from '../support/nest-app.js';
import { assertCounted, protection, type Mode, type Protection } from './protection.js';

interface Message {
  readonly id: string;
}

let running: INestApplicationContext;

async function graphql({ imports, Limited }: Protection, platform: Platform, driver: Type): Promise<number> {
  const { Args, GraphQLModule, Query, Resolver } = await import('@nestjs/graphql');
  @Resolver()
  class EchoResolver {
    @Query(() => String)
    @Limited()
    echo(@Args('id') id: string) {
      return id;
    }
  }
  const app = await createApp(platform, {
    imports: [...imports, GraphQLModule.forRoot({ driver, autoSchemaFile: true })],
    providers: [EchoResolver],
  });
  running = app;
  return listen(app);
}

async function gateway({ imports, Limited }: Protection, Adapter: Type): Promise<number> {
  const { MessageBody, SubscribeMessage, WebSocketGateway } = await import('@nestjs/websockets');
  @WebSocketGateway()
  class EchoGateway {
    @SubscribeMessage('echo')
    @Limited()
    echo(@MessageBody() { id }: Message) {
      return { id };
    }
  }
  const app: INestApplication = await createApp('Express', { imports, providers: [EchoGateway] });
  running = app.useWebSocketAdapter(new Adapter(app));
  return listen(app);
}

async function microservice({ imports, Limited }: Protection, transport: 'TCP' | 'gRPC'): Promise<number> {
  const { GrpcMethod, MessagePattern, Transport } = await import('@nestjs/microservices');
  const { echoPackage } = await import('./echo-proto.js');
  const port = await freePort();
  const Handler = transport === 'TCP' ? MessagePattern('echo') : GrpcMethod('Echo', 'Echo');
  const options: MicroserviceOptions =
    transport === 'TCP'
      ? { transport: Transport.TCP, options: { host: '127.0.0.1', port } }
      : {
          transport: Transport.GRPC,
          options: { url: `127.0.0.1:${port}`, package: 'bench', packageDefinition: echoPackage },
        };

  @Controller()
  class EchoController {
    @Handler
    @Limited()
    echo({ id }: Message) {
      return { id };
    }
  }
  const module = moduleOf({ imports, controllers: [EchoController] });
  const app = await NestFactory.createMicroservice(module, { ...options, logger: ['error', 'warn'] });
  running = app;
  await app.listen();
  return port;
}

const servers = {
  'GraphQL (Apollo)': async (limits) =>
    graphql(limits, 'Express', (await import('@nestjs/apollo')).ApolloDriver),
  'GraphQL (Mercurius)': async (limits) =>
    graphql(limits, 'Fastify', (await import('@nestjs/mercurius')).MercuriusDriver),
  'socket.io': async (limits) => gateway(limits, (await import('@nestjs/platform-socket.io')).IoAdapter),
  ws: async (limits) => gateway(limits, (await import('@nestjs/platform-ws')).WsAdapter),
  TCP: (limits) => microservice(limits, 'TCP'),
  gRPC: (limits) => microservice(limits, 'gRPC'),
} satisfies Record<string, (limits: Protection) => Promise<number>>;

export type TransportName = keyof typeof servers;

export const serve = (transport: TransportName, mode: Mode) => servers[transport](protection(mode));
export const checkCounted = () => assertCounted(running);
