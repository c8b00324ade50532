import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import * as http from 'node:http';
import * as http2 from 'node:http2';
import * as https from 'node:https';
import { connect, createServer, Socket, type AddressInfo, type ListenOptions, type Server } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { watchAcceptQueue } from '../../lib/nest/overload/accept-queue.js';
import { afterTest, until } from '../support/app.js';
import { setUp } from './machine.js';

const loopback = () => ({ port: 0, host: '127.0.0.1' });

function unixSocket(): ListenOptions {
  const folder = mkdtempSync(join(tmpdir(), 'sentinel-'));
  afterTest(() => rmSync(folder, { recursive: true }));
  return { path: join(folder, 'app.sock') };
}

/** A server on which each client's connection is one call of 10 ms. */
async function start(server: Server, where: ListenOptions, rules: object[] = [{ maxQueueDelayMs: 100 }]) {
  const made = setUp(rules);
  const stop = watchAcceptQueue(made.sentinel, server);
  const accepted: Socket[] = [];
  const admitted: boolean[] = [];
  let expected = 0;
  server.on('connection', (socket) => {
    accepted.push(socket);
    // A probe joins the queue behind the clients.
    if (admitted.length < expected) admitted.push(made.call(10));
  });
  await once(server.listen(where), 'listening');
  const own = where.path ? where : { host: '127.0.0.1', port: (server.address() as AddressInfo).port };
  const connects = jest.spyOn(Socket.prototype, 'connect');
  afterTest(() => {
    stop();
    connects.mockRestore();
    for (const socket of accepted) socket.destroy();
    return new Promise((resolve) => server.close(resolve));
  });

  /** Puts that many connections in the queue at once, and says how many were admitted. */
  const burst = async (count: number) => {
    const from = admitted.length;
    expected += count;
    const clients = Array.from({ length: count }, () => connect(own as any).on('error', () => {}));
    afterTest(() => clients.forEach((client) => client.destroy()));
    await until(() => admitted.length === expected && accepted.length === connects.mock.calls.length);
    return admitted.slice(from).filter(Boolean).length;
  };
  const targets = () => connects.mock.calls.map(([[options]]: any) => options);
  return { ...made, own, accepted, stop, burst, targets, probes: () => targets().length - expected };
}

describe('the accept queue', () => {
  it.each([
    ['HTTP', () => http.createServer(), loopback],
    ['HTTP on every IPv4 address', () => http.createServer(), () => ({ port: 0, host: '0.0.0.0' })],
    ['HTTP on every address', () => http.createServer(), () => ({ port: 0 })],
    ['TLS', () => https.createServer(), loopback],
    ['HTTP/2', () => http2.createServer(), loopback],
    ['a Unix socket', () => http.createServer(), unixSocket],
  ])('is shed once it is too old, on %s, by probes to that server alone', async (_, create, where) => {
    const { burst, targets, probes, own, machine } = await start(create(), where());
    // The first probe leaves with the fourth connection, and eleven more fit in its 100 ms.
    expect(await burst(60)).toBe(14);
    expect(probes()).toBeGreaterThan(0);
    expect(targets()).toEqual(targets().map(() => own));
    await machine.turn(5000);
    expect(await burst(10)).toBe(10);
  });

  it('is not taken for old because a probe is stuck, as in another worker of a cluster', async () => {
    const stalled = createServer({ allowHalfOpen: true }, (socket) => afterTest(() => socket.destroy()));
    await once(stalled.listen(loopback()), 'listening');
    afterTest(() => void stalled.close());
    const server = http.createServer();
    const { burst, accepted } = await start(server, loopback());
    stalled.on('connection', (socket) => accepted.push(socket));
    jest.spyOn(server, 'address').mockReturnValueOnce(stalled.address());

    const admitted = [];
    for (let i = 0; i < 10; i++) admitted.push(await burst(4));
    expect(admitted).toEqual(Array(10).fill(4));
  });

  it('keeps no more than eight probes in a queue that only grows older', async () => {
    const { burst, probes } = await start(http.createServer(), loopback(), [
      { maxQueueDelayMs: 100, dryRun: true },
    ]);
    expect(await burst(100)).toBe(100);
    expect(probes()).toBe(8);
  });

  it('is not probed while the loop sleeps between connections', async () => {
    const { burst, probes, machine } = await start(http.createServer(), loopback());
    for (let i = 0; i < 20; i++) await machine.turn(await burst(2).then((admitted) => 5 * admitted));
    expect(probes()).toBe(0);
  });

  it('is watched only while a rule needs it, and until it is stopped', async () => {
    const server = http.createServer();
    const { sentinel, burst, probes, stop } = await start(server, loopback(), [{ qps: 1000 }]);
    const unwatched = server.listenerCount('connection');
    expect([await burst(60), probes()]).toEqual([60, 0]);

    const listenersWith = (rule: object) => {
      sentinel.loadRules({ system: [rule] });
      return server.listenerCount('connection') - unwatched;
    };
    const limits = [
      { maxQueueDelayMs: 100 },
      { maxQueueDelayMs: 0 },
      {},
      { maxQueueDelayMs: 50, enabled: false },
    ];
    expect(limits.map(listenersWith)).toEqual([1, 1, 0, 0]);
    expect(listenersWith({ maxQueueDelayMs: 100 })).toBe(1);
    stop();
    expect(listenersWith({ maxQueueDelayMs: 80 })).toBe(0);
  });
});
