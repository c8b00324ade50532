import { PASS, REFUSE, type Answer, type Call } from '../core/call.js';
import type { Quota } from '../core/check.js';
import type { Placement } from '../core/cluster/cluster.js';
import type { Entry } from '../core/entry.js';
import type { BlockKind } from '../core/refusal.js';
import { warmsUp } from '../core/rules/consistency.js';
import type { ShapingRule } from '../core/rules/schemas.js';
import { chooseShaper, shapeOf } from '../core/shapers/choose-shaper.js';
import { BORROW_HORIZON_MS } from '../core/shapers/fail-fast.js';
import type { Shaper } from '../core/shapers/shaper.js';
import { KeyedCounters, SingleCounter, type Counters } from '../core/slots/counters.js';
import { MAX_KEYS_IN_CALL } from '../core/slots/hot-parameter.js';
import { checkEach, Limit } from '../core/slots/limit.js';
import { Claim } from './claim.js';
import { KeyNames } from './key-names.js';
import type { Outbox } from './outbox.js';
import type { Parts } from './parts.js';
import { Recipe } from './recipe.js';
import { SpentKeys } from './spent-keys.js';
import { Ticket } from './ticket.js';

/**
 * A limit that Redis decides. Its `counters` hold this instance's share, and follow the calls even while Redis
 * is up, so that an outage starts from what has been spent and not from a new allowance.
 */
export class SharedLimit extends Limit {
  readonly kind: BlockKind;
  readonly rule: ShapingRule;
  readonly listed: Limit['listed'];
  readonly names: KeyNames;
  readonly spent: SpentKeys;
  /** A dry run: Redis is told of the call, which does not wait for the answer. */
  readonly rehearses: boolean;
  readonly leases: boolean;
  readonly refundsSuccess: boolean;
  counters: Counters;
  private readonly perInstance: boolean;
  private readonly recipes = new Map<Shaper, Recipe>();
  /** The number of instances that `counters` and `recipes` were made for. */
  private instances = 1;

  constructor(
    private readonly parts: Parts,
    private readonly outbox: Outbox,
    private readonly local: Limit,
    private readonly placement: Placement,
  ) {
    super();
    const { rule } = local;
    this.kind = local.kind;
    this.rule = rule;
    this.listed = local.listed;
    this.counters = local.counters;
    this.rehearses = rule.dryRun || parts.engine.settings.dryRun;
    this.leases = rule.grade === 'concurrency';
    this.refundsSuccess = 'countOnly' in rule && rule.countOnly === 'failures';
    this.perInstance = rule.clusterConfig?.thresholdType === 'per-instance';
    this.names = new KeyNames(parts.prefix, placement.resource, `${placement.identity} ${this.rehearses}`);
    this.spent = new SpentKeys(parts.clock, this.leases || this.refundsSuccess);
  }

  keyOf(call: Call): string | readonly string[] | undefined {
    return this.local.keyOf(call);
  }

  check(call: Entry): Answer {
    const key = this.local.keyOf(call);
    if (key === undefined) return PASS;
    if (this.instances !== this.parts.instances) this.resize();
    if (typeof key === 'string') return this.checkKey(call, key);
    return key.length > MAX_KEYS_IN_CALL
      ? call.refuse()
      : checkEach(key, (each) => this.checkKey(call, each));
  }

  /** What Redis said of this call, or of the one whose refusal it repeats. In an outage, the share. */
  override quota(call: Call): Quota | undefined {
    const readings = (Ticket.of(call as Entry, this)?.claims ?? []).flatMap(
      ({ limit, key, remaining, resetMs }) =>
        limit === this && remaining !== undefined ? { key, remaining, resetMs } : [],
    );
    for (const key of readings.length > 0 ? [] : [this.keyOf(call) ?? []].flat()) {
      const spent = this.spent.find(key, call);
      if (spent) readings.push({ key, remaining: spent.remaining, resetMs: this.timeUntil(spent.resetAt) });
    }
    const [least] = readings.sort((a, b) => a.remaining - b.remaining);
    if (least === undefined) return this.parts.link.deciding ? undefined : super.quota(call);
    const { limit, windowMs } = this.recipeFor(least.key).shaper;
    return { rule: this.rule, limit, windowMs, remaining: least.remaining, resetMs: least.resetMs };
  }

  /** The numbers that hold for the whole cluster. */
  recipeFor(key: string): Recipe {
    if (this.instances !== this.parts.instances) this.resize();
    const shaper = this.local.counters.shaperFor(key);
    let recipe = this.recipes.get(shaper);
    if (recipe === undefined) {
      const whole = this.perInstance ? this.scaled(shaper, this.instances, 1) : shaper;
      recipe = new Recipe(whole, this.parts.engine.settings.sampleCount);
      this.recipes.set(shaper, recipe);
    }
    return recipe;
  }

  /** Tells observers what became of a key. */
  override report(call: Call, key: string, refused: boolean): void {
    this.local.report?.(call, key, refused);
  }

  notePass(call: Call, key: string): void {
    this.spent.forget(key);
    this.report(call, key, false);
  }

  noteRefusal(call: Call, { key, time, remaining = 0, resetMs }: Claim, retryMs: number | undefined): void {
    const at = this.parts.scripts.localTime(time);
    let holdsMs = (retryMs ?? Infinity) - (call.options.prioritized ? BORROW_HORIZON_MS : 0);
    if (warmsUp(this.rule)) {
      // The rate may rise with the next tick.
      const tickMs = this.recipeFor(key).shaper.windowMs!;
      holdsMs = Math.min(holdsMs, tickMs - (time % tickMs));
    }
    const retryAt = retryMs === undefined ? undefined : at + retryMs;
    this.spent.remember(key, call, at + holdsMs, { retryAt, resetAt: at + resetMs, remaining });
  }

  private checkKey(call: Entry, key: string): Answer {
    // What Redis has refused stays refused in an outage too.
    const spent = this.spent.find(key, call);
    if (spent !== undefined) {
      this.report(call, key, true);
      return call.refuse(spent.retryAt === undefined ? undefined : this.timeUntil(spent.retryAt));
    }

    const { borrowedAt } = call;
    const byShare = this.counters.check(call, key);
    const { deciding } = this.parts.link;
    if (deciding || (this.leases && byShare !== REFUSE)) {
      const claim = new Claim(this, key, byShare, byShare === REFUSE ? call.retryAfterMs : undefined);
      Ticket.file(claim, call, this.outbox, deciding);
    }
    if (deciding) {
      if (byShare === REFUSE) this.countBeyondShare(call, key);
      call.borrowedAt = borrowedAt;
      return PASS;
    }
    this.report(call, key, byShare === REFUSE);
    return byShare;
  }

  /** Redis may admit it. A queue is not charged, as its debt would grow without end; a bucket is empty already. */
  private countBeyondShare(call: Entry, key: string): void {
    const counters = this.counters as SingleCounter | KeyedCounters;
    if (this.leases || shapeOf(this.rule) === 'reject') counters.count(call, key);
  }

  private resize(): void {
    const { engine, instances } = this.parts;
    this.instances = instances;
    if (this.perInstance) {
      this.recipes.clear();
      this.spent.clear();
    } else if (this.kind === 'flow') {
      // Per-key limits keep their full count: five tries, shared out among fifty instances, would be none.
      const { counters } = this.local;
      const share = this.scaled(counters.shaperFor(''), 1, instances);
      const Kind = counters instanceof KeyedCounters ? KeyedCounters : SingleCounter;
      this.counters = new Kind(engine, share, this.placement.memory);
    }
  }

  private scaled({ limit, windowMs }: Shaper, times: number, among: number): Shaper {
    const { rule } = this;
    const whole = windowMs === undefined ? limit : limit * ((rule.durationInSec * 1000) / windowMs);
    const count = (whole * times) / among;
    // An instance that may run no call at once would be out of service.
    const least = this.leases ? Math.min(whole, 1) : 0;
    const burstCount = (rule.burstCount * times) / among;
    return chooseShaper(this.parts.engine, { ...rule, burstCount }, Math.max(count, least));
  }

  private timeUntil(at: number): number {
    return Math.max(0, at - this.parts.clock.now());
  }
}
