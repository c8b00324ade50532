// Each way to limit the two routes of the app, as its own documentation sets it up.
import {
  applyDecorators,
  HttpException,
  UseGuards,
  type CanActivate,
  type ExecutionContext,
  type ModuleMetadata,
  type NestInterceptor,
} from '@nestjs/common';
import { APP_GUARD, APP_INTERCEPTOR } from '@nestjs/core';
import { Throttle, ThrottlerGuard, ThrottlerModule } from '@nestjs/throttler';
import { SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { RateLimiterMemory } from 'rate-limiter-flexible';
import { UNREACHED } from '../support/index.js';

export interface Limit {
  readonly count: number;
  readonly durationInSec: number;
}

export interface Limiter extends ModuleMetadata {
  limitTo(limit: Limit): MethodDecorator;
}

export const OPEN: Limit = { count: UNREACHED, durationInSec: 1 };
/** Spent before it is measured. */
export const TIGHT: Limit = { count: 10, durationInSec: 3600 };

const bare = (): Limiter => ({ limitTo: () => applyDecorators() });

const sentinel = (protect: 'all' | 'decorated', scope: 'route' | 'ip') => (): Limiter => ({
  imports: [SentinelModule.forRoot({ protect })],
  limitTo: (limit) =>
    SentinelResource(scope === 'ip' ? { paramFlowRules: [{ ...limit, key: 'ip' }] } : { flowRules: [limit] }),
});

const throttler = (openWindowMs: number) => (): Limiter => ({
  imports: [ThrottlerModule.forRoot([{ ttl: openWindowMs, limit: OPEN.count }])],
  providers: [{ provide: APP_GUARD, useClass: ThrottlerGuard }],
  limitTo: (limit) =>
    limit === OPEN
      ? applyDecorators()
      : Throttle({ default: { limit: limit.count, ttl: limit.durationInSec * 1000 } }),
});

class FlexibleGuard implements CanActivate {
  private readonly limiter: RateLimiterMemory;

  constructor({ count, durationInSec }: Limit) {
    this.limiter = new RateLimiterMemory({ points: count, duration: durationInSec });
  }

  async canActivate(context: ExecutionContext): Promise<boolean> {
    try {
      await this.limiter.consume(context.switchToHttp().getRequest().ip);
      return true;
    } catch {
      throw new HttpException('Too Many Requests', 429);
    }
  }
}

/** What Nest itself charges: a guard that throws a ready error, and for default mode an interceptor that does nothing. */
function floor(intercepts: boolean): Limiter {
  const refusal = new HttpException({ statusCode: 429, message: 'Too Many Requests' }, 429);
  const interceptor: NestInterceptor = { intercept: (_, next) => next.handle() };
  const guardFor = ({ count }: Limit): CanActivate => ({
    canActivate() {
      if (count-- > 0) return true;
      throw refusal;
    },
  });
  return {
    providers: intercepts ? [{ provide: APP_INTERCEPTOR, useValue: interceptor }] : [],
    limitTo: (limit) => UseGuards(guardFor(limit)),
  };
}

export const limiters = {
  bare,
  'bare again, as a control': bare,
  'floor: an empty guard': () => floor(false),
  'floor: an empty guard and interceptor': () => floor(true),
  'default mode': sentinel('all', 'route'),
  'default mode, per IP': sentinel('all', 'ip'),
  'decorated mode': sentinel('decorated', 'route'),
  'decorated mode, per IP': sentinel('decorated', 'ip'),
  'rate-limiter-flexible in a guard': (): Limiter => ({
    limitTo: (limit) => UseGuards(new FlexibleGuard(limit)),
  }),
  'throttler, window all but empty': throttler(1),
  'throttler, steady load': throttler(OPEN.durationInSec * 1000),
} satisfies Record<string, () => Limiter>;

export type LimiterName = keyof typeof limiters;
