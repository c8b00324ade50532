import { applyDecorators, Controller, Get, Param } from '@nestjs/common';
import { SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { ruleCases, type RuleCase } from '../support/index.js';
import { createApp, listen, type Platform } from '../support/nest-app.js';
import { limiters, OPEN, TIGHT, type Limiter, type LimiterName } from './limiters.js';

async function serve(platform: Platform, { limitTo, ...metadata }: Limiter): Promise<number> {
  @Controller()
  class ShopController {
    @Get('products/:id')
    @limitTo(OPEN)
    product(@Param('id') id: string) {
      return { id };
    }

    @Get('offers/:id')
    @limitTo(TIGHT)
    offer(@Param('id') id: string) {
      return { id };
    }
  }
  return listen(await createApp(platform, { ...metadata, controllers: [ShopController] }));
}

export function serveLimiter(platform: Platform, name: LimiterName): Promise<number> {
  return serve(platform, limiters[name]());
}

export function serveRuleCase(platform: Platform, name: RuleCase): Promise<number> {
  const resource = 'GET /products/:id';
  const rules = ruleCases[name]({ resource, entrance: resource, other: 'GET /offers/:id' });
  return serve(platform, {
    imports: [SentinelModule.forRoot({ origin: 'headers.x-origin', rules })],
    limitTo: (limit) => (limit === OPEN ? SentinelResource() : applyDecorators()),
  });
}
