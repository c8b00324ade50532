import { Module, type DynamicModule } from '@nestjs/common';
import { Sentinel } from '../core/sentinel.js';
import { checkOptions } from '../sources/source-options.js';
import { Link } from './link.js';
import {
  dashboardOptions,
  type SentinelDashboardAsyncOptions,
  type SentinelDashboardOptions,
} from './options.js';

/** Adds this service to Alibaba Sentinel's own dashboard. Import it beside `SentinelModule`. */
@Module({})
export class SentinelDashboardModule {
  static forRoot(options: SentinelDashboardOptions): DynamicModule {
    return this.forRootAsync({ useFactory: () => options });
  }

  static forRootAsync({
    imports = [],
    inject = [],
    useFactory,
  }: SentinelDashboardAsyncOptions): DynamicModule {
    const createLink = async (sentinel: Sentinel, ...injected: unknown[]): Promise<Link> => {
      const options = await useFactory(...injected);
      checkOptions('SentinelDashboardModule', dashboardOptions, options);
      return new Link(sentinel, options);
    };
    return {
      module: SentinelDashboardModule,
      imports,
      providers: [{ provide: Link, inject: [Sentinel, ...inject], useFactory: createLink }],
    };
  }
}
