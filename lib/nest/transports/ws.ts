import type { EventEmitter } from 'node:events';
import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { BlockException, NO_KEY, type Block } from '../../core/index.js';
import { bodyOf, refusalError } from './refusals.js';
import { onceClosed } from './shared-listeners.js';
import { argumentAt, type Transport } from './transport.js';

interface SocketIoClient extends EventEmitter {
  readonly handshake: { readonly address: string };
  readonly disconnected: boolean;
}

interface NativeClient extends EventEmitter {
  readonly readyState: number;
  readonly _socket?: { readonly remoteAddress?: string };
  send(text: string): void;
}

type Client = SocketIoClient | NativeClient;

const OPEN = 1;

export async function loadWs(): Promise<Transport> {
  const { WsException } = await import('@nestjs/websockets');
  return {
    request: ([client, data]) => ({ client, data }),
    argument: argumentAt({ 0: 0, 3: 1 }),
    defaultArguments: ([client, data]) => [client, data ?? NO_KEY],
    toError: (block) => refusalError(block, () => new WsException(payloadOf(block))),

    address(args) {
      const client = args[0] as Client;
      return 'handshake' in client ? client.handshake.address : client._socket?.remoteAddress;
    },

    watch(args, onEnd) {
      const client = args[0] as Client;
      const left = (): void => onEnd('cancelled');
      if ('handshake' in client)
        return client.disconnected ? void left() : onceClosed(client, left, 'disconnect');
      return client.readyState > OPEN ? void left() : onceClosed(client, left);
    },
  };
}

/** Global filters do not apply to gateways, and Nest 11's own sends nothing to a client of the `ws` package. */
@Catch(BlockException)
class WsRefusalFilter implements ExceptionFilter {
  catch(block: BlockException, host: ArgumentsHost): void {
    const client = host.getArgByIndex<Client>(0);
    const data = payloadOf(block);
    if ('readyState' in client) client.send(JSON.stringify({ event: 'exception', data }));
    else client.emit('exception', data);
  }
}

export const WS_REFUSAL_FILTER: ExceptionFilter = new WsRefusalFilter();

function payloadOf(block: Block): object {
  return { status: 'error', ...bodyOf(block) };
}
