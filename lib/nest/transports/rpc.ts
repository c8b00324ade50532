import type { EventEmitter } from 'node:events';
import type { Socket } from 'node:net';
import { isObservable } from 'rxjs';
import { NO_KEY, type Block } from '../../core/index.js';
import { bodyOf, refusalError, REFUSALS } from './refusals.js';
import { onceClosed } from './shared-listeners.js';
import { argumentAt, type Transport } from './transport.js';

interface GrpcMetadata {
  set(key: string, value: string): void;
}

interface GrpcCall extends EventEmitter {
  readonly metadata: GrpcMetadata;
  readonly cancelled: boolean;
  getPeer(): string;
  pause?(): void;
  resume?(): void;
}

/** All microservice transports. Only gRPC and TCP have a connection that stands for the client. */
export async function loadRpc(): Promise<Transport> {
  const { RpcException } = await import('@nestjs/microservices');
  return {
    request: ([data, context]) => ({ data, context }),
    // A gRPC peer is `address:port` with no brackets, so an IPv6 address could not be told from its port later.
    address: (args) => grpcCallOf(args)?.getPeer().replace(/:\d+$/, '') ?? tcpSocketOf(args)?.remoteAddress,
    argument: argumentAt({ 3: 0, 6: 1, 9: 2 }),
    defaultArguments: ([data, ...rest]) => [data ?? NO_KEY, ...rest],

    watch(args, onEnd) {
      const left = (): void => onEnd('cancelled');
      const call = grpcCallOf(args);
      if (call) return call.cancelled ? void left() : onceClosed(call, left, 'cancelled');
      const socket = tcpSocketOf(args);
      return socket?.destroyed ? void left() : socket && onceClosed(socket, left);
    },

    // Nest 11 discards a stream of requests that ends before its handler has started.
    pause(args) {
      const call = isObservable(args[0]) ? grpcCallOf(args) : undefined;
      call?.pause?.();
      return call && (() => void setImmediate(() => call.resume?.()));
    },

    toError(block, args) {
      const call = grpcCallOf(args);
      const payload = call ? grpcStatusOf(block, call) : { status: 'error', ...bodyOf(block) };
      return refusalError(block, () => new RpcException(payload));
    },
  };
}

function grpcStatusOf(block: Block, call: GrpcCall): object {
  const { code, message, retryAfterMs } = bodyOf(block);
  // The class is taken from the call, so that this file needs no gRPC package.
  const metadata = new (call.metadata.constructor as new () => GrpcMetadata)();
  metadata.set('sentinel-code', code);
  if (retryAfterMs !== undefined) metadata.set('grpc-retry-pushback-ms', String(retryAfterMs));
  return { code: REFUSALS[block.kind].grpcStatus, message: `${code}: ${message}`, metadata };
}

/** The call comes third, or first for a `@GrpcStreamCall`. */
function grpcCallOf([first, , third]: unknown[]): GrpcCall | undefined {
  return [third, first].find(
    (arg): arg is GrpcCall => typeof (arg as GrpcCall | null)?.getPeer === 'function',
  );
}

function tcpSocketOf([, context]: unknown[]): Socket | undefined {
  return (context as { getSocketRef?(): { socket?: Socket } } | undefined)?.getSocketRef?.().socket;
}
