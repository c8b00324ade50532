import { setTimeout as pause } from 'node:timers/promises';
import underPressure, { type FastifyUnderPressureOptions } from '@fastify/under-pressure';
import { Controller, Get } from '@nestjs/common';
import type { FastifyInstance } from 'fastify';
import { SentinelModule, type SystemRule } from 'nestjs-sentinel';
import { createApp, listen } from '../support/nest-app.js';

export interface Protection {
  readonly rule?: SystemRule;
  readonly underPressure?: FastifyUnderPressureOptions;
  /** Of each hundred requests. The rest get the cheapest refusal there is: an empty 503 from Fastify's first hook. */
  readonly admits?: number;
}

function work(ms: number): string {
  const until = performance.now() + ms;
  while (performance.now() < until);
  return 'done';
}

/** Each route but the first spends 2 ms on average. */
@Controller()
class WorkController {
  private served = 0;

  @Get('warm-up')
  warmUp() {
    return work(0);
  }

  @Get('sync')
  sync() {
    return work(2);
  }

  @Get('mixed')
  mixed() {
    return work(++this.served % 10 === 0 ? 15.5 : 0.5);
  }

  @Get('async')
  async async() {
    await pause(10);
    const result = work(2);
    await pause(5);
    return result;
  }
}

export async function start(protection: Protection): Promise<number> {
  const { rule, admits } = protection;
  const imports = rule ? [SentinelModule.forRoot({ rules: { system: [rule] } })] : [];
  const app = await createApp('Fastify', { imports, controllers: [WorkController] });
  if (protection.underPressure) {
    // Left to throw its error, the plugin would have Nest log each refusal.
    const options: FastifyUnderPressureOptions = {
      ...protection.underPressure,
      pressureHandler: (_, reply) => void reply.code(503).send(),
    };
    await app.getHttpAdapter().getInstance().register(underPressure, options);
  }
  if (admits !== undefined) {
    let requests = 0;
    const fastify = app.getHttpAdapter().getInstance() as FastifyInstance;
    fastify.addHook('onRequest', (_, reply, next) =>
      requests++ % 100 < admits ? next() : void reply.code(503).send(),
    );
  }
  return listen(app);
}
