import { PASS, type Answer, type Call } from '../call.js';
import type { Engine } from '../engine.js';
import { keyText, NO_KEY } from '../keys/key-text.js';
import type { Memories, Memory } from '../memory.js';
import type { Resource } from '../resource.js';
import { queues } from '../rules/consistency.js';
import type { ListedRule } from '../rules/listed-rule.js';
import { nameMatcher } from '../rules/resource-names.js';
import type { Rule } from '../rules/schemas.js';
import { chooseShaper, shapeOf } from '../shapers/choose-shaper.js';
import { KeyedCounters, SingleCounter, WatchedCounter, type Counters } from './counters.js';
import { Limit } from './limit.js';
import type { Relations } from './relate.js';

/** A resource's flow rules in Sentinel's order: those for particular callers first, and otherwise as listed. */
export function flowLimits(
  engine: Engine,
  resource: Resource,
  rules: readonly ListedRule<'flow'>[],
  memories: Memories,
  relations: Relations,
): FlowLimit[] {
  const forEveryone = rules.filter(({ rule }) => rule.limitApp === 'default');
  const forSome = rules.filter(({ rule }) => rule.limitApp !== 'default');
  // A dry-run rule must change no decision, so naming an origin in one does not take it out of "other".
  const named = new Set(
    forSome.filter(({ rule }) => !rule.dryRun && rule.limitApp !== 'other').map(({ rule }) => rule.limitApp),
  );

  return [...forSome, ...forEveryone].map((listed) => {
    const counters =
      relations.counterFor(listed) ?? ownCounters(engine, resource, listed.rule, memories.get(listed)!);
    return new FlowLimit(listed, counters, named);
  });
}

/** The one origin whose calls a rule needs to see, if there is only one. */
export function soleOriginOf(rule: Rule<'flow'>): string | undefined {
  const { limitApp } = rule;
  return limitApp === 'default' || limitApp === 'other' || countsWholeContext(rule) ? undefined : limitApp;
}

function ownCounters(engine: Engine, resource: Resource, rule: Rule<'flow'>, memory: Memory): Counters {
  const shaper = chooseShaper(engine, rule);
  if (rule.limitApp === 'other' && !countsWholeContext(rule))
    return new KeyedCounters(engine, shaper, memory);

  // The resource's meter also knows the calls from before the rule came. A dry run cannot use it, as it holds
  // the calls that the rule would have refused.
  const plain =
    shapeOf(rule) === 'concurrency' ||
    (shapeOf(rule) === 'reject' && shaper.windowMs === engine.second.spanMs);
  const wholeResource = rule.limitApp === 'default' && rule.strategy === 'direct';
  if (plain && wholeResource && !rule.clusterMode && !rule.dryRun && !engine.settings.dryRun) {
    return new WatchedCounter(shaper, resource.meter);
  }
  return new SingleCounter(engine, shaper, memory);
}

/** A chain rule counts all calls through its entrance, even if it refuses only some callers. */
function countsWholeContext(rule: Rule<'flow'>): boolean {
  return rule.strategy === 'chain' && !queues(rule);
}

class FlowLimit extends Limit {
  readonly kind = 'flow';
  readonly rule: Rule<'flow'>;
  /** Undefined when the rule is for all callers. */
  private readonly caller: string | undefined;
  private readonly isEntrance: ((context: string) => boolean) | undefined;

  constructor(
    readonly listed: ListedRule<'flow'>,
    readonly counters: Counters,
    private readonly namedOrigins: ReadonlySet<string>,
  ) {
    super();
    const { rule } = listed;
    this.rule = rule;
    this.caller = rule.limitApp === 'default' ? undefined : rule.limitApp;
    this.isEntrance = rule.strategy === 'chain' ? nameMatcher(rule.refResource!) : undefined;
  }

  keyOf(call: Call): string | undefined {
    if (this.isEntrance !== undefined && !this.cameThroughEntrance(call)) return undefined;
    const { caller } = this;
    if (caller === undefined) return NO_KEY;
    const { origin } = call.options;
    if (caller !== 'other') return origin === caller ? NO_KEY : undefined;
    return origin && !this.namedOrigins.has(origin) ? keyText(origin) : undefined;
  }

  check(call: Call): Answer {
    const isForAll = this.caller === undefined && this.isEntrance === undefined;
    return isForAll ? this.counters.check(call, NO_KEY) : this.checkIfMeant(call);
  }

  private checkIfMeant(call: Call): Answer {
    const key = this.keyOf(call);
    if (key !== undefined) return this.counters.check(call, key);
    if (this.cameThroughEntrance(call) && countsWholeContext(this.rule))
      (this.counters as SingleCounter).count(call);
    return PASS;
  }

  private cameThroughEntrance({ options: { context } }: Call): boolean {
    return context !== undefined && this.isEntrance?.(context) === true;
  }
}
