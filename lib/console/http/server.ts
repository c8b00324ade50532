import type { IncomingMessage } from 'node:http';
import { Logger } from '@nestjs/common';
import type { AbstractHttpAdapter } from '@nestjs/core';
import readBody from 'raw-body';
import { ApiError, messageOf } from '../api-error.js';
import type { ErrorReply } from '../api-types.js';
import { whoSent, type Access } from './access.js';
import type { PlatformRequest } from './mount.js';
import { pageReply } from './page.js';

const LARGEST_BODY_MIB = 8;

export interface Reply {
  readonly status?: number;
  readonly headers: Record<string, string>;
  readonly text: string;
}

export interface ApiRequest {
  readonly query: Record<string, string>;
  readonly body: unknown;
  readonly ifMatch: string | undefined;
  /** Who sent a change. */
  readonly by: string;
}

/** By path below `/api/`, then by method. */
export type Routes = Record<string, Record<string, (request: ApiRequest) => Reply | Promise<Reply>>>;

export function json(body: unknown, headers: Record<string, string> = {}): Reply {
  return {
    headers: { 'content-type': 'application/json; charset=utf-8', ...headers },
    text: JSON.stringify(body),
  };
}

/** Answers every request at or below the console's path. */
export class ConsoleServer {
  private readonly logger = new Logger('SentinelConsole');
  private readonly page = pageReply();

  constructor(
    private readonly adapter: AbstractHttpAdapter,
    private readonly access: Access,
    private readonly routes: Routes,
  ) {}

  async serve(request: PlatformRequest, response: unknown, url: string): Promise<void> {
    const { adapter } = this;
    const { status, headers, text } = await this.replyTo(request, response, url).catch((error) =>
      this.failure(error),
    );
    // A guard may have answered by itself.
    if (adapter.isHeadersSent(response)) return;
    const all = { 'cache-control': 'no-store', 'x-content-type-options': 'nosniff', ...headers };
    for (const [name, value] of Object.entries(all)) adapter.setHeader(response, name, value);
    adapter.reply(response, text, status ?? 200);
  }

  private async replyTo(request: PlatformRequest, response: unknown, url: string): Promise<Reply> {
    const [, below = '', search] = /^([^?]*)(.*)$/s.exec(url)!;
    const method = request.method === 'HEAD' ? 'GET' : request.method;
    if (method === 'GET' && (below === '' || below === '/')) return this.page;

    await this.access(request, response);
    const name = /^\/api\/(.*?)\/?$/.exec(below)?.[1] ?? '';
    if (!Object.hasOwn(this.routes, name)) throw new ApiError(404, 'The console has no such address.');
    const methods = this.routes[name]!;
    const route = methods[method];
    if (route === undefined) {
      const allow = Object.keys(methods).join(', ');
      throw new ApiError(405, `This address takes ${allow}.`, { headers: { allow } });
    }
    return route({
      query: Object.fromEntries(new URLSearchParams(search)),
      body: method === 'GET' ? undefined : await jsonBodyOf(request),
      ifMatch: request.headers['if-match'],
      // Asking a socket for its address changes its shape, which slows V8's code for all the app's sockets.
      by: method === 'GET' ? '' : whoSent(request),
    });
  }

  private failure(error: unknown): Reply {
    if (!(error instanceof ApiError)) {
      this.logger.error(error);
      return this.failure(new ApiError(500, 'The console failed. The app’s log has the cause.'));
    }
    const { status, message, extras } = error;
    const body: ErrorReply = { statusCode: status, message, problems: extras.problems };
    return { ...json(body, extras.headers), status };
  }
}

async function jsonBodyOf(request: PlatformRequest): Promise<unknown> {
  const stream = request.raw ?? (request as unknown as IncomingMessage);
  // Where requests do not come through Node's server, as on a serverless host, the app's parser gets there first.
  if (stream.readableEnded) return request.body;
  try {
    const limit = LARGEST_BODY_MIB * 2 ** 20;
    return JSON.parse(
      await readBody(stream, { limit, length: request.headers['content-length'], encoding: 'utf8' }),
    );
  } catch (error) {
    stream.resume();
    throw (error as { status?: number }).status === 413
      ? new ApiError(413, `The body may be ${LARGEST_BODY_MIB} MiB at most.`)
      : new ApiError(400, `The body is not JSON: ${messageOf(error)}`);
  }
}
