// A provider is timed from inside one request that stays open, so that it has an origin, a context and an IP.
import { AsyncResource } from 'node:async_hooks';
import { Controller, Get, Injectable } from '@nestjs/common';
import { SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { ORIGIN, ruleCases, timer, type RuleCase } from '../support/index.js';
import { createApp, listen } from '../support/nest-app.js';

let request: AsyncResource;
let timing: ReturnType<typeof timer>;

@Injectable()
class Prices {
  @SentinelResource('price')
  async find(id: string): Promise<string> {
    return id;
  }

  @SentinelResource('change')
  async change(): Promise<void> {}
}

export async function prepare(name: RuleCase): Promise<void> {
  let enter: (request: AsyncResource) => void;
  const entered = new Promise<AsyncResource>((resolve) => (enter = resolve));

  @Controller()
  class ShopController {
    @Get()
    @SentinelResource('shop')
    stayOpen(): Promise<never> {
      return new Promise(() => enter(new AsyncResource('request')));
    }
  }

  const rules = ruleCases[name]({ resource: 'price', entrance: 'shop', other: 'change' });
  const app = await createApp('Fastify', {
    imports: [SentinelModule.forRoot({ origin: 'headers.x-origin', rules })],
    controllers: [ShopController],
    providers: [Prices],
  });
  const reply = fetch(`http://127.0.0.1:${await listen(app)}`, { headers: { 'x-origin': ORIGIN } });
  const answered = reply.then(({ status }) => Promise.reject(new Error(`The request ended with ${status}`)));
  request = await Promise.race([entered, answered]);

  const prices = app.get(Prices);
  timing = timer({ [name]: () => () => prices.find('42') });
  await request.runInAsyncScope(() => timing.prepare(name));
}

export const round = (ms: number) => request.runInAsyncScope(() => timing.round(ms));
