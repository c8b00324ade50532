export { Child, type ChildOptions } from './child.js';
export { closedLoop, LoadGenerator, type Bounds, type Load, type Request } from './load.js';
export { options, sized } from './options.js';
export { figure, note, section, table, verdict, type Target } from './report.js';
export { allByName, byName, interleave, median, minus, over, quantile, spread } from './rounds.js';
export type { Samples, Schedule } from './rounds.js';
export { cpuMicros, heapBytes } from './usage.js';
export { freePort, RedisServer } from './redis-server.js';
export { timeCalls, timer, type Contenders, type Step } from './calls.js';
export {
  ORIGIN,
  PLAIN,
  RULE_CASES,
  ruleCases,
  ruleCaseTable,
  UNREACHED,
  type RuleCase,
} from './rule-cases.js';
export { cpuPerCall, keptAwake, timeServers, type LoadedServer } from './servers.js';
