import { once } from 'node:events';
import { connect } from 'node:net';
import { Controller, Get, UseGuards } from '@nestjs/common';
import { SentinelResource, SkipSentinel } from 'nestjs-sentinel';
import { SETUPS, startApp } from '../support/app.js';
import { Machine } from './machine.js';

describe.each(SETUPS)('shedding on $platform, protect: $protect', ({ platform, protect }) => {
  /** Sends a request on each of 40 new connections at once. Signing in takes 10 ms of the loop. */
  async function flood(path: string) {
    const machine = new Machine();
    const auth = { canActivate: jest.fn(() => (machine.work(10), true)) };

    @Controller()
    @UseGuards(auth)
    class Shop {
      @Get('browse')
      browse() {}

      @Get('pay')
      @SentinelResource({ prioritized: true })
      pay() {}

      @Get('health')
      @SkipSentinel()
      health() {}
    }

    const rules = { system: [{ maxQueueDelayMs: 100 }] };
    const options = { protect, rules, clock: machine, signals: machine.signals };
    const { port } = await startApp({ platform, controllers: [Shop], options });
    const replies = Array.from({ length: 40 }, async () => {
      const socket = connect(port, '127.0.0.1');
      socket.write(`GET ${path} HTTP/1.1\r\nHost: localhost\r\n\r\n`);
      const [reply] = await once(socket, 'data');
      socket.destroy();
      return String(reply).slice(9, 12);
    });
    const statuses = await Promise.all(replies);
    const count = (status: string) => statuses.filter((each) => each === status).length;
    return { served: count('200'), shed: count('503'), signedIn: auth.canActivate.mock.calls.length };
  }

  it('answers 503 before the auth guard runs', async () => {
    const { served, shed, signedIn } = await flood('/browse');
    expect(served).toBeGreaterThan(10);
    expect(served).toBeLessThan(20);
    expect([shed, signedIn]).toEqual([40 - served, served]);
  });

  it('bears twice the delay for a prioritized route', async () => {
    const { served } = await flood('/pay');
    expect(served).toBeGreaterThan(20);
    expect(served).toBeLessThan(30);
  });

  it('never sheds a skipped route', async () => {
    expect(await flood('/health')).toMatchObject({ served: 40 });
  });
});
