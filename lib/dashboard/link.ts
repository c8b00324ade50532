import { createSocket } from 'node:dgram';
import { lookup } from 'node:dns/promises';
import { once } from 'node:events';
import type { OnApplicationBootstrap, OnModuleDestroy } from '@nestjs/common';
import type { Sentinel } from '../core/sentinel.js';
import { History } from '../core/statistics/history.js';
import type { Wait } from '../core/time/clock.js';
import { asError } from '../sources/rule-source.js';
import { CommandPort } from './command-port.js';
import { commandsFor } from './commands.js';
import { sendHeartbeat } from './heartbeat.js';
import { urlOf, type SentinelDashboardOptions } from './options.js';

const HEARTBEAT_MS = 10_000;
const SOURCE = 'Sentinel dashboard';

/** Keeps this process known to the dashboard. The app starts and runs whether or not the dashboard is there. */
export class Link implements OnApplicationBootstrap, OnModuleDestroy {
  private readonly url: URL;
  private readonly history: History;
  private readonly commandPort: CommandPort;
  private readonly closing = new AbortController();
  private nextBeat: Wait | undefined;
  private fault: string | undefined;

  constructor(
    private readonly sentinel: Sentinel,
    private readonly options: SentinelDashboardOptions,
  ) {
    this.url = urlOf(options.server)!;
    this.history = new History(sentinel);
    const commands = commandsFor(sentinel, this.history, options.readOnly ?? false);
    this.commandPort = new CommandPort(commands, options, (message) => sentinel.warnOnce(message));
  }

  onApplicationBootstrap(): void {
    void this.beat();
  }

  async onModuleDestroy(): Promise<void> {
    this.closing.abort();
    this.nextBeat?.cancel();
    this.history.close();
    await this.commandPort.close();
  }

  private async beat(): Promise<void> {
    const error = await this.announce().then(() => undefined, asError);
    if (this.closing.signal.aborted) return;
    const { clock } = this.sentinel;
    this.nextBeat = clock.schedule(clock.now() + HEARTBEAT_MS, () => void this.beat(), { background: true });

    if (error?.message === this.fault) return;
    this.fault = error?.message;
    this.sentinel.emit(
      error
        ? { type: 'fault', source: SOURCE, message: error.message, error }
        : { type: 'recovery', source: SOURCE, message: 'it accepts the heartbeat' },
    );
  }

  /** The name is looked up each time, so that a dashboard which has moved is let in and its old address is not. */
  private async announce(): Promise<void> {
    const { app, host, advertise } = this.options;
    // The dashboard cannot call back over IPv6.
    const addresses = (await lookup(this.url.hostname, { family: 4, all: true })).map(
      ({ address }) => address,
    );
    const facing = await addressFacing(addresses[0]!, Number(this.url.port) || 80);
    this.closing.signal.throwIfAborted();
    this.commandPort.dashboardAddresses = addresses;
    const bound = await this.commandPort.open(host ?? facing);
    const ip = advertise?.ip ?? (bound.address === '0.0.0.0' ? facing : bound.address);
    const machine = { app, ip, port: advertise?.port ?? bound.port };
    await sendHeartbeat(this.url, machine, this.sentinel.clock.now(), this.closing.signal);
  }
}

/** This machine's address on the way to `remote`. Connecting a UDP socket picks the route and sends nothing. */
async function addressFacing(remote: string, port: number): Promise<string> {
  const socket = createSocket('udp4');
  try {
    // In a worker of `node:cluster` the socket would otherwise be shared with the others.
    await once(socket.bind({ exclusive: true }), 'listening');
    socket.connect(port, remote);
    await once(socket, 'connect');
    return socket.address().address;
  } finally {
    socket.close();
  }
}
