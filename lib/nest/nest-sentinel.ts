import { types } from 'node:util';
import {
  LAYERS,
  parseRulesOrThrow,
  Sentinel,
  type BlockException,
  type Refusal,
  type Resource,
  type RuleSet,
  type RunOptions,
} from '../core/index.js';
import type { Vet } from '../core/rules/parse-rules.js';
import { CallerDemand } from './calls/caller-demand.js';
import { Caller } from './calls/caller.js';
import { NOT_ASYNC, type SentinelModuleOptions } from './options.js';
import { objectionToWaiting } from './rules/plain-values.js';
import { Selectors } from './selectors.js';
import { HttpBlockException } from './transports/refusals.js';

/** The `Sentinel` that a Nest application injects. */
export class NestSentinel extends Sentinel {
  readonly selectors: Selectors;
  readonly callerDemand: CallerDemand;
  /** The resources that cannot wait, each with a method of its that returns a plain value. */
  readonly synchronous = new Map<string, string>();

  constructor(readonly options: SentinelModuleOptions) {
    super(options);
    this.selectors = new Selectors(options, (message) => this.warnOnce(message));
    this.callerDemand = new CallerDemand(this.rules);
    this.notices.subscribe(({ type }) => type === 'rules' && this.callerDemand.reconsider());
  }

  /** Takes origin, context and keys from the request in hand, unless they are given, and passes them on to `work`. */
  override run<Result>(
    resource: string | Resource,
    work: () => Result | PromiseLike<Result>,
    options: RunOptions = {},
  ): Promise<Result> {
    const name = typeof resource === 'string' ? resource : resource.name;
    this.callerDemand.noteInnerCall(name);
    if (!this.needsCallContext) return super.run(resource, work, options);
    const above = Caller.of(this.selectors, name);
    const {
      context = above.context,
      origin = above.origin,
      keys = options.args ? undefined : above,
    } = options;
    const caller = above.with(context, origin);
    return super.run(resource, () => caller.run(work), { ...options, context, origin, keys });
  }

  override toError(refusal: Refusal): BlockException {
    return HttpBlockException.from(refusal);
  }

  override loadRules(rules: RuleSet): void {
    this.rules.set(LAYERS.loadRules, parseRulesOrThrow(rules, 'loadRules', this.vet));
  }

  protected override rulesNeedCaller(): boolean {
    return this.callerDemand.exists;
  }

  /** Objects to a rule whose key is async, or that would make a method wait which cannot. */
  readonly vet: Vet = (kinded) => {
    if (kinded.kind === 'paramFlow' && types.isAsyncFunction(kinded.rule.key)) return ['key', NOT_ASYNC];
    const place = kinded.kind === 'system' ? undefined : this.synchronous.get(kinded.rule.resource);
    return place === undefined ? undefined : objectionToWaiting(kinded, place);
  };
}
