// The replies of the JSON API, as docs/console.md describes them. The page is checked against these.
import type { BreakerState } from '../core/events.js';
import type { RuleProblem } from '../core/rules/problems.js';
import type { RuleKind } from '../core/rules/schemas.js';
import type { Signals } from '../core/signals/signal-reader.js';
import type { Tally } from '../core/statistics/tally-table.js';
import type { ResponseTimes } from '../core/statistics/traffic.js';

export type { RuleKind, Tally };

/** A rule as JSON, without the fields that have their default. */
export type PlainRule = Record<string, unknown>;
export type PlainRules = { [Kind in RuleKind]?: PlainRule[] };

export interface KindAndRule {
  kind: RuleKind;
  rule: PlainRule;
}

export interface ChangedRule extends KindAndRule {
  layer: string;
}

export interface LayeredRule extends ChangedRule {
  state: 'in-force' | 'off' | 'replaced';
  overrides: { layer: string; rule: PlainRule }[];
  /** Its `key` is the source text of a function, which no file can stand in for. */
  keyIsFunction: boolean;
}

export interface Layers {
  /** The `ETag` of the console's own layer. */
  etag: string;
  /** Of the last change, or empty. */
  revision: string;
  rules: LayeredRule[];
}

export interface RuleCheck {
  problems: Problem[];
  /** A field that is accepted but has no effect, or a name that matches no resource. */
  warning: Problem | null;
  /** The rules that limit the same thing, the console's own included. */
  overrides: LayeredRule['overrides'];
}

export type Problem = Omit<RuleProblem, 'value'>;
export type FieldHelp = Record<RuleKind, Record<string, { description?: string; default?: unknown }>>;

/** Calls a second. */
export interface Figures extends ResponseTimes {
  passed: number;
  refused: number;
  queued: number;
  errors: number;
  dryRunRefused: number;
}

export interface SecondFigures extends Figures {
  atMs: number;
}

export interface ResourceFigures extends Figures {
  name: string;
  inFlight: number;
  hasRules: boolean;
  /** The worst state of any of its breakers, dry runs apart. */
  breaker: BreakerState | null;
}

export interface RuleRefusals {
  resource: string;
  kind: RuleKind;
  /** Null when a user's own slot refused. */
  rule: PlainRule | null;
  refused: number;
  dryRunRefused: number;
}

export interface CallerLists {
  origins: Tally[];
  keys: Tally[];
  refusals: RuleRefusals[];
}

export interface TreeCall {
  context: string;
  resource: string;
  passed: number;
  refused: number;
}

export type Forced = 'open' | 'closed';

export interface ResourceBreakers {
  resource: string;
  forced: Forced | null;
  /** For each degrade rule, how many instances have its breaker in each state. */
  breakers: { rule: PlainRule; instances: Record<BreakerState, number> }[];
}

export interface Change {
  revision: string;
  atMs: number;
  by: string;
  /** The rules that stopped applying, and those that began to, of any layer. */
  before: ChangedRule[];
  after: ChangedRule[];
  /** How many more went or came than are listed. */
  unlisted: number;
  breakers: { resource: string; before: Forced | 'auto'; after: Forced | 'auto' }[];
}

export interface InstanceStatus {
  id: string;
  signals: Signals;
  /** The state of the store that decides `clusterMode` rules. */
  cluster: string | null;
  notices: { atMs: number; type: string; message: string }[];
}

export interface Status {
  store: { kind: 'process' | 'redis'; state: 'up' | 'down' | 'unreadable'; problem: string | null };
  /** Changes whenever a rule of any layer does. */
  rulesTag: string;
  dryRun: boolean;
  /** How many instances answered. */
  instances: number;
  /** How many more are known, and did not answer in time. */
  silent: number;
}

export interface ErrorReply {
  statusCode: number;
  message: string;
  problems?: Problem[];
}
