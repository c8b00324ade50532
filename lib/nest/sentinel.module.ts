import { ConfigurableModuleBuilder, Global, Module, type DynamicModule } from '@nestjs/common';
import { Sentinel } from '../core/index.js';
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
  providers: [
    {
      provide: NestSentinel,
      useFactory: (options: SentinelModuleOptions = {}) => new NestSentinel(checkModuleOptions(options)),
      inject: [MODULE_OPTIONS_TOKEN],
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
