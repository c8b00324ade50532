export type { SentinelPrometheusAsyncOptions, SentinelPrometheusOptions } from './options.js';
export { SentinelPrometheusModule } from './prometheus.module.js';
