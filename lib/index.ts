export * from './core/index.js';
export { SentinelModule } from './nest/sentinel.module.js';
export type { RequestSelector, SentinelModuleOptions } from './nest/options.js';
export { SentinelResource } from './nest/decorators/sentinel-resource.decorator.js';
export { SkipSentinel } from './nest/decorators/skip-sentinel.decorator.js';
export type { Handler, SentinelResourceOptions } from './nest/decorators/resource-options.js';
export {
  fileSource,
  httpSource,
  type FileSourceOptions,
  type HttpSourceOptions,
  type RuleSource,
  type SourceOptions,
} from './sources/index.js';
