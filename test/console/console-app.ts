import { Controller, Get, Injectable, Logger, Query } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { afterTest, startApp, type AppSetup } from '../support/app';

export const TOKEN = 'a-long-token-for-tests';
export const PRODUCTS = 'GET /products';

@Injectable()
export class Stock {
  @SentinelResource('stock', { degradeRules: [{ grade: 'error-count', count: 3, timeWindow: 10 }] })
  async count() {
    return 1;
  }

  @SentinelResource('price')
  price(): number {
    return 2;
  }
}

@Controller()
export class Shop {
  constructor(private readonly stock: Stock) {}

  @Get('products')
  @SentinelResource({ flowRules: [{ count: 100 }] })
  products() {
    return ['tea'];
  }

  @Get('stock')
  inStock() {
    return this.stock.count();
  }

  @Get('search')
  search(@Query('q') q: string) {
    return [q];
  }
}

export type ConsoleApp = Awaited<ReturnType<typeof startConsole>>;

/** A shop with a console, and a client for the console's API. */
export async function startConsole(setup: AppSetup & { console?: any } = {}) {
  const app = await startApp({
    ...setup,
    options: {
      origin: 'headers.x-plan',
      rules: { paramFlow: [{ resource: 'GET /search', key: 'query.q', count: 1 }] },
      ...setup.options,
    },
    imports: [SentinelConsoleModule.forRoot(setup.console ?? { token: TOKEN }), ...(setup.imports ?? [])],
    controllers: [Shop, ...(setup.controllers ?? [])],
    providers: [Stock, ...(setup.providers ?? [])],
  });
  const send = (method: string, path: string, body?: unknown, headers = {}) =>
    app.get(`/sentinel/api/${path}`, {
      method,
      body: typeof body === 'string' || body === undefined ? body : JSON.stringify(body),
      headers: { authorization: `Bearer ${TOKEN}`, 'content-type': 'application/json', ...headers },
    });
  return Object.assign(app, {
    send,
    read: async (path: string) => (await send('GET', path)).body,
    putRules: (rules: unknown, ifMatch = '*') => send('PUT', 'rules', rules, { 'if-match': ifMatch }),
    /** The counts of the flow rules in force for a resource. */
    limits: (resource = PRODUCTS) =>
      app.sentinel.getRules().flow.flatMap((rule) => (rule.resource === resource ? [rule.count] : [])),
  });
}

export function limitOf(count: number, resource = PRODUCTS) {
  return { flow: [{ resource, count }] };
}

/** The lines that are logged at the ordinary level from now to the end of the test. */
export function watchLog(): string[] {
  const lines: string[] = [];
  const spy = jest.spyOn(Logger.prototype, 'log').mockImplementation((line) => void lines.push(line));
  afterTest(() => spy.mockRestore());
  return lines;
}
