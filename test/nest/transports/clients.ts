import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';
import { join } from 'node:path';
import { credentials, loadPackageDefinition } from '@grpc/grpc-js';
import { loadSync } from '@grpc/proto-loader';
import { ClientProxyFactory, Transport } from '@nestjs/microservices';
import { lastValueFrom } from 'rxjs';
import { io } from 'socket.io-client';
import { WebSocket } from 'ws';
import { afterTest } from '../../support/app.js';

export const PROTO = { package: 'shop', protoPath: join(__dirname, 'shop.proto') };

/** A reply's text, or what the transport's own error says. */
export interface Answer {
  readonly text?: string;
  readonly code?: string;
  readonly retryAfterMs?: number;
  /** The transport's own status. */
  readonly status?: unknown;
}

export interface Client {
  act(id?: string): Promise<Answer>;
  /** Goes away without waiting for any answer. */
  leave(): void;
}

function closing<Made extends Client>(client: Made): Made {
  afterTest(() => client.leave());
  return client;
}

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await new Promise((resolve) => server.close(resolve));
  return port;
}

function poster(url: string, bodyFor: (id?: string) => object, answerIn: (body: any) => Answer): Client {
  const abort = new AbortController();
  const init = { method: 'POST', signal: abort.signal, headers: { 'content-type': 'application/json' } };
  return closing({
    act: (id) =>
      fetch(url, { ...init, body: JSON.stringify(bodyFor(id)) })
        .then((response) => response.json())
        .then(answerIn, () => ({})),
    leave: () => abort.abort(),
  });
}

export function httpClient(port: number): Client {
  return poster(
    `http://127.0.0.1:${port}/act`,
    (id) => ({ id }),
    ({ statusCode, ...body }) => (statusCode ? { status: statusCode, ...body } : body),
  );
}

export function graphqlClient(port: number, operation: string): Client {
  return poster(
    `http://127.0.0.1:${port}/graphql`,
    (id) => ({ query: `${operation}($id: String) { act(id: $id) { text } }`, variables: { id } }),
    ({ data, errors }) => (errors ? { status: 'error', ...errors[0].extensions } : data.act),
  );
}

/** An `exception` event does not say which message it answers. In these tests it is the latest. */
function messenger(send: (id?: string) => void, leave: () => void) {
  const pending: ((answer: Answer) => void)[] = [];
  return closing({
    act: (id) => new Promise((resolve) => (pending.push(resolve), send(id))),
    leave,
    answered: (answer: Answer) => pending.shift()(answer),
    failed: (answer: Answer) => pending.pop()(answer),
  });
}

export async function socketIoClient(port: number): Promise<Client> {
  const socket = io(`ws://127.0.0.1:${port}`, {
    transports: ['websocket'],
    forceNew: true,
    reconnection: false,
  });
  const client = messenger(
    (id) => socket.emit('act', { id }, client.answered),
    () => socket.close(),
  );
  socket.on('exception', client.failed);
  await once(socket as any, 'connect');
  return client;
}

export async function wsClient(port: number): Promise<Client> {
  const socket = new WebSocket(`ws://127.0.0.1:${port}`);
  const client = messenger(
    (id) => socket.send(JSON.stringify({ event: 'act', data: { id } })),
    () => socket.terminate(),
  );
  socket.on('message', (text) => {
    const message = JSON.parse(String(text));
    if (message.event === 'exception') client.failed(message.data);
    else client.answered(message);
  });
  await once(socket, 'open');
  return client;
}

export async function tcpClient(port: number) {
  const proxy = ClientProxyFactory.create({ transport: Transport.TCP, options: { host: '127.0.0.1', port } });
  await proxy.connect();
  return closing({
    proxy,
    act: (id) => lastValueFrom(proxy.send('act', { id })).catch((error) => error),
    leave: () => void proxy.close(),
  });
}

export function grpcClient(port: number) {
  const { shop }: any = loadPackageDefinition(loadSync(PROTO.protoPath));
  const stub = new shop.Shop(`127.0.0.1:${port}`, credentials.createInsecure(), {
    'grpc.enable_http_proxy': 0,
  });
  const calls = [];
  return closing({
    stub,
    act: (id) =>
      new Promise<Answer>((resolve) => {
        calls.push(stub.act({ id }, (error, reply) => resolve(error ? grpcAnswer(error) : reply)));
      }),
    leave() {
      for (const call of calls) call.cancel();
      stub.close();
    },
  });
}

export function grpcAnswer({ code, metadata }): Answer {
  const { 'sentinel-code': ours, 'grpc-retry-pushback-ms': retry } = metadata.getMap();
  return { status: code, code: ours, retryAfterMs: retry && Number(retry) };
}
