import { connect, type Socket } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';

export const DEADLINE_MS = 500;

export interface Route {
  readonly path: string;
  readonly keepAlive: boolean;
}

export class Tally {
  offered = 0;
  refused = 0;
  /** No reply within the deadline. */
  missed = 0;
  /** Of the requests that were served in time. */
  readonly latenciesMs: number[] = [];

  readonly endsAt: number;
  private servedBeforeEnd = 0;

  constructor(private readonly seconds: number) {
    this.endsAt = performance.now() + seconds * 1000;
  }

  served(sentAt: number): void {
    const now = performance.now();
    this.latenciesMs.push(now - sentAt);
    if (now <= this.endsAt) this.servedBeforeEnd++;
  }

  /** The backlog that is served after the load has ended does not count. */
  get goodput(): number {
    return this.servedBeforeEnd / this.seconds;
  }
}

/**
 * Sends GETs to a loopback port over plain sockets, which leaves the CPU to the server. As an HTTP agent does, it
 * opens a connection whenever none is free, and drops the one whose request misses its deadline.
 */
export class Client {
  private readonly free: Socket[] = [];
  private readonly request: string;

  constructor(
    private readonly port: number,
    private readonly route: Route,
  ) {
    const connection = route.keepAlive ? 'keep-alive' : 'close';
    this.request = `GET ${route.path} HTTP/1.1\r\nHost: localhost\r\nConnection: ${connection}\r\n\r\n`;
  }

  /** Requests arrive at random times, whatever has become of earlier ones. */
  async openLoop(perSecond: number, seconds: number): Promise<Tally> {
    const tally = new Tally(seconds);
    const sent: Promise<void>[] = [];
    for (
      let dueAt = performance.now();
      dueAt < tally.endsAt;
      dueAt -= (Math.log(1 - Math.random()) * 1000) / perSecond
    ) {
      if (dueAt > performance.now()) await pause(dueAt - performance.now());
      sent.push(this.send(tally));
    }
    await Promise.all(sent);
    return tally;
  }

  /** Each of `clients` sends its next request when it has its reply. */
  async closedLoop(clients: number, seconds: number): Promise<Tally> {
    const tally = new Tally(seconds);
    const keepSending = async () => {
      while (performance.now() < tally.endsAt) await this.send(tally);
    };
    await Promise.all(Array.from({ length: clients }, keepSending));
    return tally;
  }

  /** Opens connections one after the other, and has each answered once. */
  async connect(count: number): Promise<void> {
    const opened: Socket[] = [];
    while (this.route.keepAlive && opened.length < count) {
      await this.send(new Tally(0));
      opened.push(...this.free.splice(0));
    }
    this.free.push(...opened);
  }

  close(): void {
    for (const socket of this.free.splice(0)) socket.destroy();
  }

  private async send(tally: Tally): Promise<void> {
    const sentAt = performance.now();
    // A connection that fails leaves its request to miss the deadline.
    const socket = this.free.pop() ?? connect(this.port, '127.0.0.1').on('error', () => {});
    tally.offered++;
    socket.write(this.request);
    const status = await statusFrom(socket);

    if (status === undefined) tally.missed++;
    else if (status === '200') tally.served(sentAt);
    else if (status === '503') tally.refused++;
    else throw new Error(`${this.route.path} answered ${status}`);
    if (status !== undefined && this.route.keepAlive) this.free.push(socket);
    else socket.destroy();
  }
}

/** These replies are small, and each is written in one piece. */
function statusFrom(socket: Socket): Promise<string | undefined> {
  return new Promise((resolve) => {
    const deadline = setTimeout(() => resolve(undefined), DEADLINE_MS);
    socket.once('data', (reply: Buffer) => {
      clearTimeout(deadline);
      resolve(reply.toString('latin1', 9, 12));
    });
  });
}
