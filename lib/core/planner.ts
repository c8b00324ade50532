import type { Check } from './check.js';
import type { Cluster } from './cluster/cluster.js';
import type { Engine } from './engine.js';
import { carryOver, lineageOf, type Memories } from './memory.js';
import type { Plan } from './plan.js';
import type { Resource } from './resource.js';
import { groupBy, type ListedRule } from './rules/listed-rule.js';
import type { RuleBook } from './rules/rule-book.js';
import type { Rule, RuleKind } from './rules/schemas.js';
import { AuthorityCheck } from './slots/authority.js';
import { Breaker } from './slots/breaker.js';
import { CustomCheck } from './slots/custom.js';
import { DryRun } from './slots/dry-run.js';
import { flowLimits, soleOriginOf } from './slots/flow.js';
import { KeyLimit } from './slots/hot-parameter.js';
import type { Limit } from './slots/limit.js';
import { Relations } from './slots/relate.js';
import { judgesOnce, systemChecks } from './slots/system.js';

const ANY_ORIGIN = '';

/** Turns the rules in force into checks, once for each resource and rule change. */
export class Planner {
  /** Plans made under an earlier version are stale. */
  version = 0;
  /** The system checks for `Sentinel.shed`. A dry run that `enter` will repeat is left out, so that it reports once. */
  shedding: readonly Check[] = [];
  private system: readonly Check[] = [];
  private systemMemories: Memories | undefined;
  private readonly relations: Relations;

  constructor(
    private readonly engine: Engine,
    private readonly rules: RuleBook,
    private readonly cluster: Cluster | undefined,
  ) {
    this.relations = new Relations(engine);
  }

  rulesChanged(): void {
    this.version++;
    const system = ofKind('system', this.rules.spanning);
    this.systemMemories = carryOver(this.systemMemories, system);
    this.system = systemChecks(this.engine, system, this.systemMemories).map((check) => this.armed(check));
    this.shedding = this.system.filter(
      (check) => !(check instanceof DryRun) || judgesOnce(check.rule as Rule<'system'>),
    );
    this.relations.update(ofKind('flow', this.rules.spanning));
  }

  /** Whether some rule means this resource in particular. */
  isNamed(resource: string): boolean {
    return this.rules.naming(resource).length > 0 || this.relations.watchersOf(resource).length > 0;
  }

  plan(resource: Resource, previous: Plan | undefined): Plan {
    const { engine } = this;
    const matching = this.rules.matching(resource.ruleName);
    const rules = resource.ruleName === resource.name ? matching : matching.filter(({ pattern }) => pattern);
    const memories = carryOver(previous?.memories, rules);
    const authority = ofKind('authority', rules).map(({ rule }) => new AuthorityCheck(rule));
    const keyed = ofKind('paramFlow', rules).map(
      (listed) => new KeyLimit(engine, listed, memories.get(listed)!),
    );
    const flow = flowLimits(engine, resource, ofKind('flow', rules), memories, this.relations);
    const breakers = ofKind('degrade', rules).map((listed) =>
      memories
        .get(listed)!
        .recall(() => new Breaker(engine, resource.name, listed.rule))
        .follow(listed.rule),
    );
    const custom = engine.settings.slots.map((slot) => new CustomCheck(slot, engine.reporter));

    const share = this.sharing(resource, memories);
    const limiting = (limits: readonly Limit[]): Check[] => limits.map((limit) => this.armed(share(limit)));
    const flowByOrigin = groupBy(flow, ({ rule }) => soleOriginOf(rule) ?? ANY_ORIGIN);
    const before = [...authority.map((check) => this.armed(check)), ...this.system, ...limiting(keyed)];
    const after = [
      ...limiting(flowByOrigin.get(ANY_ORIGIN) ?? []),
      ...[...breakers, ...custom].map((check) => this.armed(check)),
      ...this.relations.watchersOf(resource.name),
    ];
    flowByOrigin.delete(ANY_ORIGIN);
    const ownChecks = [...flowByOrigin].map(
      ([origin, own]) => [origin, before.concat(limiting(own), after)] as const,
    );

    return {
      checks: before.concat(after),
      checksByOrigin: ownChecks.length > 0 ? new Map(ownChecks) : undefined,
      breakers,
      readsArgs: custom.length > 0 || keyed.some(({ rule }) => rule.paramIdx !== undefined),
      hasRules: rules.length > 0,
      memories,
    };
  }

  /** Hands a resource's `clusterMode` limits to the cluster. Those of one lineage are told apart by their order. */
  private sharing(resource: Resource, memories: Memories): (limit: Limit) => Check {
    const { cluster } = this;
    const seen = new Map<string, number>();
    return (limit) => {
      if (cluster === undefined || !limit.rule.clusterMode) return limit;
      const lineage = lineageOf(limit.listed);
      seen.set(lineage, (seen.get(lineage) ?? 0) + 1);
      const identity = `${lineage}\n${seen.get(lineage)}`;
      return cluster.share(limit, { resource: resource.name, identity, memory: memories.get(limit.listed)! });
    };
  }

  private armed(check: Check): Check {
    return this.engine.settings.dryRun || check.rule?.dryRun ? new DryRun(check) : check;
  }
}

function ofKind<Kind extends RuleKind>(kind: Kind, rules: readonly ListedRule[]): ListedRule<Kind>[] {
  return rules.filter((listed) => listed.kind === kind) as ListedRule<Kind>[];
}
