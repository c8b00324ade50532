export { SentinelConsoleModule } from './console.module.js';
export type { SentinelConsoleAsyncOptions, SentinelConsoleOptions } from './options.js';
