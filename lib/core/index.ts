export { Sentinel } from './sentinel.js';
export type { RunOptions } from './perform.js';
export type { SentinelOptions } from './settings.js';
export { BLOCKED, BlockException, withoutStack } from './block-exception.js';
export { Refusal, type Block, type BlockKind } from './refusal.js';
export type { Entry } from './entry.js';
export type { Resource } from './resource.js';
export type { Answer, Call, CallOptions, KeyReader, Outcome } from './call.js';
export type { Cluster, ClusterHealth, ClusterStore } from './cluster/cluster.js';
export type { Quota } from './check.js';
export type { Signals } from './signals/signal-reader.js';
export type { SignalSource } from './signals/source.js';
export type { Slot } from './slots/custom.js';
export type { Breaker } from './slots/breaker.js';
export { outcomeOfError, type ErrorClass } from './outcome.js';
export type {
  BlockEvent,
  BreakerEvent,
  BreakerState,
  HealthEvent,
  Notice,
  RulesEvent,
  SentinelEvent,
  WarningEvent,
} from './events.js';
export type { Observer } from './observers.js';
export type { Clock, ScheduleOptions, Wait } from './time/clock.js';
export { keyText, NO_KEY } from './keys/key-text.js';
export { readPath } from './keys/read-path.js';
export { LAYERS, type Layer } from './rules/layers.js';
export type { ListedRule } from './rules/listed-rule.js';
export type { RuleStatus } from './rules/rule-book.js';
export { parseRules, parseRulesOrThrow } from './rules/parse-rules.js';
export { describeProblem, InvalidRulesError, type RuleProblem } from './rules/problems.js';
export type {
  AuthorityRule,
  DegradeRule,
  FlowRule,
  ParamFlowRule,
  Rule,
  RuleKind,
  Rules,
  RuleSet,
  Selector,
  SelectorFunction,
  SystemRule,
} from './rules/schemas.js';
