export { SentinelDashboardModule } from './dashboard.module.js';
export type { SentinelDashboardAsyncOptions, SentinelDashboardOptions } from './options.js';
