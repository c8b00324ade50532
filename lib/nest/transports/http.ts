import { ServerResponse, type IncomingMessage } from 'node:http';
import { Socket } from 'node:net';
import type { ArgumentsHost } from '@nestjs/common';
import { BaseExceptionFilter, type ApplicationConfig, type HttpAdapterHost } from '@nestjs/core';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import { RouteParamsFactory } from '@nestjs/core/router/route-params-factory.js';
import { isObservable, lastValueFrom } from 'rxjs';
import type { Block, Outcome, Quota } from '../../core/index.js';
import { addressKey } from '../address-key.js';
import type { Parameter } from '../planning/parameters.js';
import { rateLimitFields } from './rate-limit-fields.js';
import { HttpBlockException } from './refusals.js';
import { onceClosed } from './shared-listeners.js';
import type { Transport } from './transport.js';

/** Express's request and response are Node's own. Fastify's hold them as `raw`. */
export interface HttpRequest extends Pick<IncomingMessage, 'socket' | 'headers'> {
  readonly ip?: string;
  readonly route?: { readonly path?: string };
  readonly routeOptions?: { readonly url?: string };
}
export type HttpResponse = ServerResponse & {
  readonly raw?: ServerResponse;
  readonly sent?: boolean;
  header?(name: string, value: string): unknown;
};

export class HttpTransport implements Transport {
  private readonly parameters: RouteParamsFactory;

  constructor(
    private readonly adapterHost: HttpAdapterHost,
    config: ApplicationConfig,
  ) {
    this.parameters = new RouteParamsFactory(config);
  }

  request(args: unknown[]): HttpRequest {
    return args[0] as HttpRequest;
  }

  address(args: unknown[]): string | undefined {
    return this.request(args).ip;
  }

  /** The template of the route that matched. */
  templateOf(args: unknown[]): string {
    const { route, routeOptions } = this.request(args);
    return route?.path ?? routeOptions?.url ?? '';
  }

  argument({ type, data }: Parameter, args: unknown[]): unknown {
    if (type === Number(RouteParamtypes.IP)) return addressKey(this.address(args));
    const [req, res, next] = args as [HttpRequest, unknown, () => void];
    return this.parameters.exchangeKeyForValue(type, data as string, { req, res, next });
  }

  defaultArguments(): readonly unknown[] {
    return [];
  }

  hasEnded(args: unknown[]): boolean {
    return hasEnded(this.request(args), rawOf(args[1] as HttpResponse));
  }

  /** No value can finish a reply that a failed method has begun, and the client must not take it for whole. */
  abortIfHalfSent(args: unknown[]): void {
    const raw = rawOf(args[1] as HttpResponse);
    if (raw.headersSent && !raw.writableEnded) raw.destroy();
  }

  watch(args: unknown[], onEnd: (outcome: Outcome) => void): (() => void) | undefined {
    return watchResponse(this.request(args), args[1] as HttpResponse, onEnd);
  }

  /** Sets `Retry-After` now, so that it is there whichever filter writes the reply. */
  toError(block: Block, args: unknown[]): HttpBlockException {
    const { retryAfterMs } = block;
    if (retryAfterMs !== undefined) {
      this.setHeader(args, 'Retry-After', String(Math.max(1, Math.ceil(retryAfterMs / 1000))));
    }
    return HttpBlockException.from(block);
  }

  /** Replies with a refusal, as Nest's own filter would. */
  refuse(block: Block, host: ArgumentsHost): void {
    const args = host.getArgs<unknown[]>();
    const error = this.toError(block, args);
    const { httpAdapter } = this.adapterHost;
    if (rawOf(args[1] as HttpResponse).headersSent) new BaseExceptionFilter(httpAdapter).catch(error, host);
    else httpAdapter.reply(args[1], error.getResponse(), error.getStatus());
  }

  announce(args: unknown[], quotas: readonly Quota[]): void {
    if (quotas.length === 0) return;
    const { policy, remaining } = rateLimitFields(quotas);
    this.setHeader(args, 'RateLimit-Policy', policy);
    this.setHeader(args, 'RateLimit', remaining);
  }

  /** Sends a handler's result, unless the handler has answered or has returned the response to say that it will. */
  async reply(args: unknown[], result: unknown): Promise<void> {
    const response = args[1] as HttpResponse;
    const body: unknown = isObservable(result) ? await lastValueFrom(result) : result;
    const raw = rawOf(response);
    if (body === response || body === raw || response.sent || raw.headersSent) return;
    this.adapterHost.httpAdapter.reply(response, body);
  }

  private setHeader(args: unknown[], name: string, value: string): void {
    const response = args[1] as HttpResponse;
    if (rawOf(response).headersSent) return;
    // A header set on its raw response would put Fastify's `writeHead` on a slow path.
    if (response.header) response.header(name, value);
    else response.setHeader(name, value);
  }
}

export function watchResponse(
  request: Pick<HttpRequest, 'socket'>,
  response: HttpResponse,
  onEnd: (outcome: Outcome) => void,
): (() => void) | undefined {
  const raw = rawOf(response);
  if (hasEnded(request, raw)) return void onEnd(outcomeOf(raw));
  const ended = (): void => {
    stopWatchingSocket?.();
    onEnd(outcomeOf(raw));
  };
  // A pipelined response has no socket until its turn comes, and hears nothing if the connection ends first.
  const stopWatchingSocket = raw.socket ? undefined : onceClosed(request.socket, ended);
  raw.on('close', ended);
  // A serverless adapter, which has no real connection, may emit only `finish`.
  if (!(request.socket instanceof Socket)) raw.on('finish', ended);
  return () => {
    stopWatchingSocket?.();
    raw.off('finish', ended).off('close', ended);
  };
}

function rawOf(response: HttpResponse): ServerResponse {
  // Each of Express's responses has a shape of its own, which makes looking for an absent property dear.
  return (response instanceof ServerResponse ? undefined : (response as HttpResponse).raw) ?? response;
}

function hasEnded({ socket }: Pick<HttpRequest, 'socket'>, response: ServerResponse): boolean {
  return socket.destroyed || response.writableEnded;
}

function outcomeOf({ writableEnded, statusCode }: ServerResponse): Outcome {
  if (!writableEnded) return 'cancelled';
  return statusCode >= 500 ? 'error' : statusCode >= 400 ? 'ignored' : 'success';
}
