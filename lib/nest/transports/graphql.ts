import type { EventEmitter } from 'node:events';
import { IntrinsicException } from '@nestjs/common';
import { BlockException, NO_KEY, type Block } from '../../core/index.js';
import type { Caller } from '../calls/caller.js';
import { watchResponse, type HttpRequest, type HttpResponse } from './http.js';
import { bodyOf, refusalError } from './refusals.js';
import { onceClosed } from './shared-listeners.js';
import { argumentAt, type Transport } from './transport.js';

export const FIELD_MIDDLEWARE = 'graphql:field_resolver_middleware';

interface Request extends Partial<HttpRequest> {
  readonly res?: HttpResponse;
  /** Over graphql-ws, Apollo's `req` is the connection's context, and this holds the upgrade request. */
  readonly extra?: { readonly request?: HttpRequest };
}

/** What the drivers put on the context. An application's own context function may leave out any of it. */
interface Context {
  readonly req?: Request;
  readonly request?: Request;
  readonly reply?: Partial<HttpResponse> & { readonly request?: Request };
}

interface Path {
  readonly prev?: Path;
}

interface Info {
  readonly path?: Path;
}

/** By the path of a root field, and by the operation's context. The entries go when the operation does. */
const callers = new WeakMap<object, Caller>();

export const graphql = {
  request: requestOf,
  address: (args) => requestOf(args).ip ?? requestOf(args).socket?.remoteAddress,
  argument: argumentAt({ 0: 0, 3: 1, 1: 2, 2: 3 }),
  defaultArguments: (args) => args.map((arg) => arg ?? NO_KEY),

  watch(args, onEnd) {
    const { socket, res } = requestOf(args);
    const reply = (args[2] as Context | undefined)?.reply;
    const response = res ?? (reply?.raw && (reply as HttpResponse));
    if (!socket) return undefined;
    if (response) return watchResponse({ socket }, response, () => onEnd('cancelled'));
    return socket.destroyed
      ? void onEnd('cancelled')
      : onceClosed(socket as EventEmitter, () => onEnd('cancelled'));
  },

  /** Not an `HttpException`, whose code Apollo's driver would replace with `INTERNAL_SERVER_ERROR`. */
  toError(block: Block) {
    const { message, ...extensions } = bodyOf(block);
    return refusalError(block, () => Object.assign(new IntrinsicException(message), { extensions }));
  },

  remember([, , context, info], caller) {
    for (const key of [context, (info as Info | undefined)?.path]) {
      if (typeof key === 'object' && key !== null) callers.set(key, caller);
    }
  },
} satisfies Transport;

/** A field middleware. GraphQL resolves fields outside their root resolver's async context, and with no filters. */
export async function followRootField(
  { context, info }: { context: object; info: Info },
  next: () => Promise<unknown>,
): Promise<unknown> {
  let root = info.path;
  while (root?.prev) root = root.prev;
  // Each event of a subscription has a new path.
  const caller = (root && callers.get(root)) ?? callers.get(context);
  try {
    return await (caller ? caller.run(next) : next());
  } catch (error) {
    throw error instanceof BlockException ? graphql.toError(error) : error;
  }
}

function requestOf(args: unknown[]): Request {
  const context = (args[2] ?? {}) as Context;
  const request = context.req ?? context.request ?? context.reply?.request ?? (context as Request);
  const upgrade = request.extra?.request;
  return upgrade ? { headers: upgrade.headers, socket: upgrade.socket, ...request } : request;
}
