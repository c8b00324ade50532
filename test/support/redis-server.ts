import { spawn, type ChildProcess } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { createServer, type AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { Redis } from 'ioredis';

export const LOOPBACK = '127.0.0.1';
const SLOTS = 16_384;

/** A real redis-server on a free loopback port. Call `stop()` in `afterAll` or `afterEach`. */
export class RedisServer {
  readonly url: string;
  private readonly directory = mkdtempSync(join(tmpdir(), 'sentinel-redis-'));
  private process: ChildProcess | undefined;

  private constructor(
    readonly port: number,
    private readonly flags: string[],
  ) {
    this.url = `redis://${LOOPBACK}:${port}`;
  }

  static async start(...flags: string[]): Promise<RedisServer> {
    const server = new RedisServer(await freePort(), flags);
    await server.restart();
    return server;
  }

  /** Masters that share the hash slots evenly. */
  static async startCluster(size = 3): Promise<RedisServer[]> {
    const nodes: RedisServer[] = [];
    for (let i = 0; i < size; i++) {
      const busPort = await freePort();
      const node = await RedisServer.start('--cluster-enabled', 'yes', '--cluster-port', `${busPort}`);
      const [first, last] = [i, i + 1].map((edge) => Math.floor((edge * SLOTS) / size));
      await node.call('cluster', 'addslotsrange', first!, last! - 1);
      for (const other of nodes) await other.call('cluster', 'meet', LOOPBACK, node.port, busPort);
      nodes.push(node);
    }
    for (const node of nodes) await node.clusterReports('info', 'cluster_state:ok');
    return nodes;
  }

  /** For a node of a cluster: starts a replica of it, and waits until `others` know of that. */
  async startReplica(others: RedisServer[]): Promise<RedisServer> {
    const busPort = await freePort();
    const replica = await RedisServer.start('--cluster-enabled', 'yes', '--cluster-port', `${busPort}`);
    const id: string = await this.call('cluster', 'myid');
    for (const node of [this, ...others]) await node.call('cluster', 'meet', LOOPBACK, replica.port, busPort);
    await replica.clusterReports('info', 'cluster_state:ok');
    await replica.call('cluster', 'replicate', id);
    for (const node of others) await node.clusterReports('nodes', `slave ${id}`);
    return replica;
  }

  private async clusterReports(subject: string, text: string): Promise<void> {
    while (!String(await this.call('cluster', subject)).includes(text)) await sleep(50);
  }

  /** Sends one command on a connection of its own. */
  async call(command: string, ...args: (string | number)[]): Promise<any> {
    const client = new Redis(this.url, { retryStrategy: null, disconnectTimeout: 0 });
    try {
      return await client.call(command, ...args);
    } finally {
      client.disconnect();
    }
  }

  /** Starts it again on the same port, empty. */
  async restart(): Promise<void> {
    await this.kill();
    const flags = ['--port', `${this.port}`, '--bind', LOOPBACK, '--save', '', '--dir', this.directory];
    const child = spawn('redis-server', [...flags, ...this.flags], { stdio: ['ignore', 'pipe', 'inherit'] });
    await new Promise<void>((resolve, reject) => {
      let log = '';
      child.stdout.on('data', (chunk) => {
        if ((log += chunk).includes('Ready to accept connections')) resolve();
      });
      child.once('error', (cause) => reject(new Error('These tests need redis-server installed', { cause })));
      child.once('close', () => reject(new Error(`redis-server did not start:\n${log}`)));
    });
    this.process = child;
  }

  /** Ends it as a crash would. */
  async kill(): Promise<void> {
    const child = this.process;
    this.process = undefined;
    if (child?.kill('SIGKILL')) await once(child, 'close');
  }

  /** Its connections stay open and nothing answers, until `thaw()`. */
  freeze(): void {
    this.process?.kill('SIGSTOP');
  }

  thaw(): void {
    this.process?.kill('SIGCONT');
  }

  async stop(): Promise<void> {
    await this.kill();
    rmSync(this.directory, { recursive: true, force: true });
  }
}

async function freePort(): Promise<number> {
  const server = createServer().listen(0, LOOPBACK);
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
