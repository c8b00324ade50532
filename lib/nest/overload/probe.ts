import { connect, type NetConnectOpts, type Server, type Socket } from 'node:net';

/**
 * An empty connection to a server's own listening address. It sends nothing and ends at once, so it is the same to
 * HTTP/1, HTTP/2 and TLS, and whichever worker of a cluster accepts it closes it.
 */
export class Probe {
  private acceptedMeanwhile = 0;

  private constructor(
    private readonly socket: Socket,
    readonly sentAt: number,
  ) {
    // A probe that fails is no longer `queued`, which is all that there is to say of it.
    socket.on('error', () => {});
    socket.unref().resume().end();
  }

  /** Nothing if the server is not listening. */
  static send(server: Server, accepted: Socket, now: number): Probe | undefined {
    const target = ownAddress(server, accepted);
    return target && new Probe(connect(target), now);
  }

  get queued(): boolean {
    return !this.socket.destroyed;
  }

  /** A Unix socket's peer has no address, so there a probe is known to have arrived only once it is closed. */
  arrivedAs(accepted: Socket): boolean {
    const { destroyed, localPort, localAddress } = this.socket;
    if (destroyed || localPort === undefined) return false;
    return accepted.remotePort === localPort && accepted.remoteAddress?.endsWith(localAddress!) === true;
  }

  /** Notes that another connection was accepted. A probe that a full queue has not let in by the second gives up. */
  waitsOn(): boolean {
    if (this.socket.connecting && ++this.acceptedMeanwhile > 1) this.withdraw();
    return this.queued;
  }

  withdraw(): void {
    this.socket.destroy();
  }
}

function ownAddress(server: Server, accepted: Socket): NetConnectOpts | undefined {
  const own = server.listening ? server.address() : null;
  if (own === null) return undefined;
  if (typeof own === 'string') return { path: own };
  const { address, port } = own;
  if (address !== '0.0.0.0' && address !== '::') return { host: address, port };
  // A wildcard includes loopback, but only a connection proves which of IPv4 and IPv6 this server answers.
  const overIPv4 = accepted.localAddress?.includes('.') ?? address === '0.0.0.0';
  return { host: overIPv4 ? '127.0.0.1' : '::1', port };
}
