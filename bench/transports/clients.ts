import { once } from 'node:events';
import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { firstValueFrom } from 'rxjs';
import { io } from 'socket.io-client';
import { Pool } from 'undici';
import { WebSocket } from 'ws';
import { echoPackage } from './echo-proto.js';
import type { TransportName } from './server.js';

export interface Client {
  /** Resolves with the id that the server sends back. */
  echo(id: string): Promise<unknown>;
  close(): unknown;
}

function graphql(port: number): Client {
  const pool = new Pool(`http://127.0.0.1:${port}`);
  return {
    async echo(id) {
      const { body } = await pool.request({
        method: 'POST',
        path: '/graphql',
        headers: { 'content-type': 'application/json' },
        body: JSON.stringify({ query: 'query ($id: String!) { echo(id: $id) }', variables: { id } }),
      });
      return ((await body.json()) as any).data?.echo;
    },
    close: () => pool.destroy(),
  };
}

export const clients: Record<TransportName, (port: number) => Client | Promise<Client>> = {
  'GraphQL (Apollo)': graphql,
  'GraphQL (Mercurius)': graphql,

  'socket.io'(port) {
    const socket = io(`http://127.0.0.1:${port}`, { transports: ['websocket'], reconnection: false });
    return { echo: async (id) => (await socket.emitWithAck('echo', { id })).id, close: () => socket.close() };
  },

  async ws(port) {
    const socket = new WebSocket(`ws://127.0.0.1:${port}`);
    await once(socket, 'open');
    const waiting: ((id: unknown) => void)[] = [];
    socket.on('message', (reply) => waiting.shift()!(JSON.parse(String(reply)).id));
    return {
      echo: (id) =>
        new Promise((resolve) => {
          waiting.push(resolve);
          socket.send(JSON.stringify({ event: 'echo', data: { id } }));
        }),
      close: () => socket.close(),
    };
  },

  TCP(port) {
    const proxy = ClientProxyFactory.create({
      transport: Transport.TCP,
      options: { host: '127.0.0.1', port },
    });
    return {
      echo: async (id) => (await firstValueFrom(proxy.send('echo', { id }))).id,
      close: () => proxy.close(),
    };
  },

  gRPC(port) {
    const { Echo } = loadPackageDefinition(echoPackage).bench as any;
    const stub = new Echo(`127.0.0.1:${port}`, credentials.createInsecure(), { 'grpc.enable_http_proxy': 0 });
    return {
      echo: (id) =>
        new Promise((resolve, reject) =>
          stub.Echo({ id }, (error: Error | null, reply: any) => (error ? reject(error) : resolve(reply.id))),
        ),
      close: () => stub.close(),
    };
  },
};
