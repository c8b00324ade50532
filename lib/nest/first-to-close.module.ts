import { Inject, Module, type OnModuleDestroy } from '@nestjs/common';
import { ModulesContainer } from '@nestjs/core';
import { Sentinel } from '../core/index.js';
import type { NestSentinel } from './nest-sentinel.js';

/**
 * Refuses what is queued as soon as the application begins to close. A global module's hook runs last, and another
 * module's may wait for every open request before that, as Apollo's does.
 */
@Module({})
export class FirstToCloseModule implements OnModuleDestroy {
  constructor(
    @Inject(Sentinel) private readonly sentinel: NestSentinel,
    @Inject(ModulesContainer) modules: ModulesContainer,
  ) {
    // Nest destroys modules in the order of their distance from the root.
    for (const module of modules.values()) if (module.metatype === FirstToCloseModule) module.distance = -1;
  }

  /** The engine stays open, as other modules' hooks may still have calls to make. */
  onModuleDestroy(): void {
    this.sentinel.refuseWaiting();
  }
}
