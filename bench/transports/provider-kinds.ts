import { Injectable, Scope } from '@nestjs/common';
import { ContextIdFactory, NestFactory } from '@nestjs/core';
import { Observable, of } from 'rxjs';
import { timer, type Contenders, type Step } from '../support/index.js';
import { moduleOf } from '../support/nest-app.js';
import { assertCounted, protection, type Mode } from './protection.js';

export type Kind = 'sync' | 'async' | 'Observable' | 'request-scoped';

async function callsTo(kind: Kind, mode: Mode): Promise<Step> {
  const { imports, Limited } = protection(mode);

  @Injectable({ scope: kind === 'request-scoped' ? Scope.REQUEST : Scope.DEFAULT })
  class Prices {
    @Limited()
    now(id: number): number {
      return id;
    }

    @Limited()
    async later(id: number): Promise<number> {
      return id;
    }

    @Limited()
    watch(id: number): Observable<number> {
      return of(id);
    }
  }

  const module = moduleOf({ imports, providers: [Prices] });
  const app = await NestFactory.createApplicationContext(module, { logger: ['error', 'warn'] });
  const prices = await app.resolve(Prices);
  const steps: Record<Kind, Step> = {
    sync: (index) => void prices.now(index),
    async: (index) => prices.later(index),
    Observable: (index) => void prices.watch(index).subscribe(),
    'request-scoped': async (index) => (await app.resolve(Prices, ContextIdFactory.create())).later(index),
  };
  await steps[kind](0);
  if (mode !== 'bare') assertCounted(app);
  return steps[kind];
}

const contenders: Contenders = {};
for (const kind of ['sync', 'async', 'Observable', 'request-scoped'] as const) {
  for (const mode of ['bare', 'all'] as const) contenders[`${kind} ${mode}`] = () => callsTo(kind, mode);
}

export const { prepare, round } = timer(contenders);
