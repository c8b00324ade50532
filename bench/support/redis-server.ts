import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { createServer, type AddressInfo } from 'node:net';

export async function freePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}

/** A `redis-server` of our own on loopback, which saves nothing and ends with this process. */
export class RedisServer {
  readonly url: string;
  private process: ChildProcess | undefined;
  private readonly killOnExit = () => this.process?.kill('SIGKILL');

  private constructor(readonly port: number) {
    this.url = `redis://127.0.0.1:${port}`;
    process.on('exit', this.killOnExit);
  }

  static async start(): Promise<RedisServer> {
    const server = new RedisServer(await freePort());
    await server.restart();
    return server;
  }

  /** Starts it again, empty, on the same port. */
  async restart(): Promise<void> {
    await this.kill();
    const flags = ['--port', String(this.port), '--bind', '127.0.0.1', '--save', '', '--appendonly', 'no'];
    const server = spawn('redis-server', flags, { stdio: ['ignore', 'pipe', 'inherit'] });
    this.process = server;
    await new Promise<void>((resolve, reject) => {
      let log = '';
      server.stdout.on('data', (text) => (log += text).includes('Ready to accept connections') && resolve());
      server.on('error', (cause) =>
        reject(new Error('This suite needs redis-server on the PATH', { cause })),
      );
      server.on('exit', () => reject(new Error(`redis-server ended:\n${log}`)));
    });
  }

  /** As a crash would. */
  async kill(): Promise<void> {
    const server = this.process;
    this.process = undefined;
    if (server?.kill('SIGKILL')) await once(server, 'exit');
  }

  async stop(): Promise<void> {
    process.off('exit', this.killOnExit);
    await this.kill();
  }
}
