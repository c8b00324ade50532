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
import { Caller } from './calls/caller.js';
import type { SentinelModuleOptions } from './options.js';
import { objectionToWaiting } from './rules/plain-values.js';
import { Selectors } from './selectors.js';
import { HttpBlockException } from './transports/refusals.js';

/** The `Sentinel` that a Nest application injects. */
export class NestSentinel extends Sentinel {
  readonly selectors: Selectors;
  /** The resources that cannot wait, each with a method of its that returns a plain value. */
  readonly synchronous = new Map<string, string>();

  constructor(readonly options: SentinelModuleOptions) {
    super(options);
    this.selectors = new Selectors(options, (message) => this.warnOnce(message));
  }

  /** Takes origin, context and keys from the request in hand, unless they are given, and passes them on to `work`. */
  override run<Result>(
    resource: string | Resource,
    work: () => Result | PromiseLike<Result>,
    options: RunOptions = {},
  ): Promise<Result> {
    if (!this.needsCallContext) return super.run(resource, work, options);
    const above = Caller.of(this.selectors, typeof resource === 'string' ? resource : resource.name);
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

  /** Objects to a rule that names a method which cannot wait, and would have it wait. */
  readonly vet: Vet = (kinded) => {
    const place = kinded.kind === 'system' ? undefined : this.synchronous.get(kinded.rule.resource);
    return place === undefined ? undefined : objectionToWaiting(kinded, place);
  };
}
