import { ConfigurableModuleBuilder, Global, Module, type DynamicModule } from '@nestjs/common';
import { Sentinel } from '../core/index.js';
import { FirstToCloseModule } from './first-to-close.module.js';
import { Lifecycle } from './lifecycle.js';
import { NestSentinel } from './nest-sentinel.js';
import { checkModuleOptions, type SentinelModuleOptions } from './options.js';
import { ConfigRulesProvider } from './rules/config-rules.provider.js';
import { RuntimeRef } from './runtime-ref.js';

const { ConfigurableModuleClass, MODULE_OPTIONS_TOKEN } =
  new ConfigurableModuleBuilder<SentinelModuleOptions>()
    .setClassMethodName('forRoot')
    .setFactoryMethodName('createSentinelOptions')
    .build();

/** Import it once, with `forRoot` or `forRootAsync`. It is global, and makes `Sentinel` injectable. */
@Global()
@Module({
  imports: [FirstToCloseModule],
  providers: [
    {
      provide: NestSentinel,
      useFactory: (options?: SentinelModuleOptions) => new NestSentinel(checkModuleOptions(options)),
      inject: [{ token: MODULE_OPTIONS_TOKEN, optional: true }],
    },
    { provide: Sentinel, useExisting: NestSentinel },
    RuntimeRef,
    ConfigRulesProvider,
    Lifecycle,
    {
      provide: Symbol('installed'),
      useFactory: (lifecycle: Lifecycle) => lifecycle.install(),
      inject: [Lifecycle],
    },
  ],
  exports: [Sentinel, RuntimeRef],
})
export class SentinelModule extends ConfigurableModuleClass {
  static override forRoot(options: SentinelModuleOptions = {}): DynamicModule {
    return super.forRoot(options);
  }
}
