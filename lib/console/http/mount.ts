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

interface FastifyScope {
  register(plugin: (scope: FastifyScope, options: unknown, done: () => void) => void): void;
  removeAllContentTypeParsers(): void;
  addContentTypeParser(
    type: string,
    parse: (request: unknown, body: unknown, done: (error: null) => void) => void,
  ): void;
  all(path: string, handler: PlatformHandler): void;
}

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

function mountOnFastify(fastify: FastifyScope, path: string, handle: Handler): void {
  fastify.register((scope, _options, done) => {
    scope.removeAllContentTypeParsers();
    scope.addContentTypeParser('*', (_request, _body, parsed) => parsed(null));
    for (const route of [path, `${path}/*`]) {
      scope.all(route, (request, reply) =>
        handle(request, reply, request.url.slice(path.length)).then(() => reply),
      );
    }
    done();
  });
}
