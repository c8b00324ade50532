import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { BlockList, isIPv4, type AddressInfo, type Socket } from 'node:net';
import { quote } from '../core/rules/problems.js';
import { asError } from '../sources/rule-source.js';
import { readText, refuseIfTooLarge } from '../sources/rule-text.js';
import type { Command } from './commands.js';
import type { SentinelDashboardOptions } from './options.js';

const FIRST_PORT = 8719;
const PORTS_TRIED = 100;
const MOST_STRANGERS_NAMED = 10;

/** The HTTP server that the dashboard calls. The protocol has no credentials, so the caller's address is all it has. */
export class CommandPort {
  dashboardAddresses: readonly string[] = [];
  private readonly allowed = new BlockList();
  private readonly strangers = new Set<string>();
  private readonly server = createServer(
    { requestTimeout: 10_000, headersTimeout: 10_000 },
    (request, response) => void this.serve(request, response),
  );
  private opening: Promise<AddressInfo> | undefined;

  constructor(
    private readonly commands: ReadonlyMap<string, Command>,
    private readonly options: Pick<SentinelDashboardOptions, 'port' | 'allow'>,
    private readonly warn: (message: string) => void,
  ) {
    for (const range of options.allow ?? []) {
      const [address, prefix = '32'] = range.split('/');
      this.allowed.addSubnet(address!, Number(prefix));
    }
    this.server.maxConnections = 100;
    this.server.unref().on('connection', (socket) => this.admit(socket.unref()));
    // A failed `listen` is reported by `open`. A failed `accept` must not end the process.
    this.server.on('error', () => undefined);
  }

  /** Listens, unless it does already. */
  open(host: string): Promise<AddressInfo> {
    this.opening = this.server.listening ? this.opening! : this.listen(host);
    return this.opening;
  }

  async close(): Promise<void> {
    await this.opening?.catch(() => undefined);
    if (!this.server.listening) return;
    this.server.close().closeAllConnections();
    await once(this.server, 'close');
  }

  private async listen(host: string): Promise<AddressInfo> {
    const { port: first = FIRST_PORT } = this.options;
    const last = this.options.port ?? FIRST_PORT + PORTS_TRIED;
    for (let port = first; ; port++) {
      try {
        // Each worker of `node:cluster` has its own rules and counts, so each needs its own port.
        await once(this.server.listen({ host, port, exclusive: true }), 'listening');
        return this.server.address() as AddressInfo;
      } catch (error) {
        if (port === last || (error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
      }
    }
  }

  private admit(socket: Socket): boolean {
    const address = socket.remoteAddress ?? '';
    if (this.dashboardAddresses.includes(address) || this.allowed.check(address)) return true;
    socket.destroy();
    if (this.strangers.size < MOST_STRANGERS_NAMED && isIPv4(address)) {
      this.strangers.add(address);
      this.warn(
        `The command port dropped a call from ${address}. If that is Sentinel's dashboard, add it to the allow option.`,
      );
    }
    return false;
  }

  private async serve(request: IncomingMessage, response: ServerResponse): Promise<void> {
    // A connection can outlast the dashboard's hold on its address.
    if (!this.admit(request.socket)) return;
    let body: string;
    try {
      const result = await this.run(request);
      body = typeof result === 'string' ? result : JSON.stringify(result);
    } catch (error) {
      response.statusCode = 400;
      body = asError(error).message;
    }
    request.resume();
    response
      .setHeader('Content-Type', 'text/plain; charset=utf-8')
      .setHeader('X-Content-Type-Options', 'nosniff');
    response.end(body);
  }

  private async run(request: IncomingMessage): Promise<unknown> {
    const { method, headers, url = '' } = request;
    // A web page that is open on the dashboard's machine calls from the same address.
    const [host = ''] = headers.host?.split(':') ?? [];
    if (headers.origin !== undefined || !(isIPv4(host) || host === 'localhost')) {
      throw new Error(
        'The command port answers only the dashboard, called by IP address and not from a web page',
      );
    }
    const [, name = '', query] = /^\/([^?]*)\??(.*)$/.exec(url) ?? [];
    const command = this.commands.get(name);
    if (command === undefined) throw new Error(`Unknown command ${quote(name)}`);
    if (command.writes && method !== 'POST') throw new Error(`${name} needs POST`);

    refuseIfTooLarge(Number(headers['content-length']));
    const form = await readText(request.iterator({ destroyOnReturn: false }));
    return command.run(new URLSearchParams(`${form}&${query}`));
  }
}
