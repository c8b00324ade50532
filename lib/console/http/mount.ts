import type { IncomingHttpHeaders, IncomingMessage, Server } from 'node:http';
import type { AbstractHttpAdapter } from '@nestjs/core';

/** Express's request, or Fastify's, which wraps Node's in `raw`. */
export interface PlatformRequest {
  readonly method: string;
  readonly url: string;
  readonly headers: IncomingHttpHeaders;
  readonly ip?: string;
  readonly user?: unknown;
  readonly body?: unknown;
  readonly raw?: IncomingMessage;
}

/** `below` is what follows the console's path in the address as routed, which an outer app or a rewrite may have changed. */
type Handler = (request: PlatformRequest, response: unknown, below: string) => Promise<void>;
type PlatformHandler = (request: PlatformRequest, response: unknown) => Promise<unknown>;
type FastifyHandler = (request: PlatformRequest, reply: { send(error: unknown): unknown }) => void;

interface FastifyScope {
  readonly supportedMethods: readonly string[];
  register(plugin: (scope: FastifyScope, options: unknown, done: () => void) => void): void;
  removeAllContentTypeParsers(): void;
  addContentTypeParser(
    type: string,
    parse: (request: unknown, body: unknown, done: (error: null) => void) => void,
  ): void;
  route(options: { method: string[]; url: string; handler: FastifyHandler }): void;
}

const READS = ['GET', 'HEAD'];

/**
 * Routes `path` and all below it to `handle`, on the platform itself. Nest's guards, interceptors, pipes, filters,
 * prefix and versions then do not apply, and neither do Sentinel's rules. The body is left unread, since the app's
 * own size limit is often too small for a rule set.
 */
export function mount(adapter: AbstractHttpAdapter, path: string, handle: Handler): void {
  const platform = adapter.getType();
  if (platform === 'express') return mountOnExpress(adapter, path, handle);
  if (platform === 'fastify') return mountOnFastify(adapter.getInstance<FastifyScope>(), path, handle);
  throw new Error(`SentinelConsoleModule runs on Express and Fastify, not on ${platform}`);
}

function mountOnExpress(adapter: AbstractHttpAdapter, path: string, handle: Handler): void {
  const api = `${path}/api/`;
  // The app's body parsers are already in place, but they pass over a body that has no type.
  (adapter.getHttpServer() as Server).prependListener('request', (request: IncomingMessage) => {
    if (request.url?.startsWith(api)) delete request.headers['content-type'];
  });
  adapter
    .getInstance<{ use(path: string, handler: PlatformHandler): void }>()
    .use(path, (request, response) => handle(request, response, request.url));
}

/**
 * Reads stay out of the scope that writes need, and nothing awaits the reply. Either would give requests and replies
 * a second shape, which slows V8's code for all of the app's routes.
 */
function mountOnFastify(fastify: FastifyScope, path: string, handle: Handler): void {
  const serve = (scope: FastifyScope, method: string[]): void => {
    const handler: FastifyHandler = (request, reply) =>
      void handle(request, reply, request.url.slice(path.length)).catch((error) => reply.send(error));
    for (const url of [path, `${path}/*`]) scope.route({ method, url, handler });
  };
  serve(fastify, READS);
  fastify.register((scope, _options, done) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (_request, _body, parsed) => parsed(null));
    const writes = scope.supportedMethods.filter((method) => !READS.includes(method));
    serve(scope, writes);
    done();
  });
}
