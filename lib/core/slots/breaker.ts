import { PASS, type Answer, type Call, type Hold, type Outcome } from '../call.js';
import type { Check } from '../check.js';
import type { Engine } from '../engine.js';
import type { BreakerState } from '../events.js';
import type { Rule } from '../rules/schemas.js';

/** One half-open spell. A probe from an earlier one decides nothing. */
interface Trial {
  /** The probes that are out, each with the time at which it loses its place. */
  readonly deadlines: Map<Hold, number>;
  successes: number;
}

/**
 * A circuit breaker. Closed, it counts completions in fixed intervals and opens when too many are bad. After
 * `timeWindow` it lets `probeCount` calls through: it closes once all are good, and opens again at the first bad one.
 */
export class Breaker implements Check, Hold {
  readonly kind = 'degrade';
  state: BreakerState = 'closed';
  /** An operator has set the state, and calls do not change it. */
  forced = false;
  private openedAt = 0;
  private trial: Trial | undefined;
  private interval = 0;
  private total = 0;
  private bad = 0;

  constructor(
    private readonly engine: Engine,
    readonly resource: string,
    public rule: Rule<'degrade'>,
  ) {}

  /** Takes on a reloaded rule and keeps its state. */
  follow(rule: Rule<'degrade'>): this {
    this.rule = rule;
    return this;
  }

  /** `'auto'` hands control back to the rule, starting from closed if the state was forced. */
  force(state: 'open' | 'closed' | 'auto'): void {
    if (state === 'auto' && !this.forced) return;
    this.forced = state !== 'auto';
    this.moveTo(state === 'open' ? 'open' : 'closed');
  }

  check(call: Call): Answer {
    if (this.state !== 'closed') return this.checkAsProbe(call);
    call.hold(this);
    return PASS;
  }

  exit(call: Call, outcome: Outcome): void {
    if (this.state !== 'closed' || this.forced) return;
    const bad = this.isBad(call, outcome);
    if (bad === undefined) return;
    const interval = Math.floor(this.engine.clock.now() / this.rule.statIntervalMs);
    if (interval !== this.interval) {
      this.interval = interval;
      this.total = this.bad = 0;
    }
    this.total++;
    if (bad) this.bad++;
    if (this.bad > 0 && this.total >= this.rule.minRequestAmount && this.isOverThreshold())
      this.moveTo('open');
  }

  isIdle(): boolean {
    return this.state === 'closed' && !this.forced;
  }

  /** Undefined for a call that says nothing about the work's health. */
  private isBad(call: Call, outcome: Outcome): boolean | undefined {
    if (outcome === 'ignored') return undefined;
    if (this.rule.grade !== 'slow-ratio') return outcome === 'cancelled' ? undefined : outcome === 'error';
    const slow = call.responseMs > this.rule.count;
    return outcome === 'cancelled' && !slow ? undefined : slow;
  }

  private isOverThreshold(): boolean {
    const { grade, count, slowRatioThreshold } = this.rule;
    if (grade === 'error-count') return this.bad > count;
    // A ratio cannot exceed 1, so a threshold of 1 means every call.
    return (
      this.bad === this.total ||
      this.bad / this.total > (grade === 'error-ratio' ? count : slowRatioThreshold)
    );
  }

  private checkAsProbe(call: Call): Answer {
    if (this.forced) return call.refuse();
    const retryAfterMs = this.openedAt + this.rule.timeWindow * 1000 - call.now;
    if (this.state === 'open' && retryAfterMs > 0) return call.refuse(retryAfterMs);
    if (!this.hasPlaceForProbe(call.now)) return call.refuse();
    call.hold(this.probe());
    return PASS;
  }

  private hasPlaceForProbe(now: number): boolean {
    if (this.trial === undefined) return true;
    const { deadlines, successes } = this.trial;
    for (const [probe, deadline] of deadlines) if (deadline <= now) deadlines.delete(probe);
    return deadlines.size + successes < this.rule.probeCount;
  }

  private probe(): Hold {
    const { grade, count, timeWindow } = this.rule;
    const patienceMs = Math.max(timeWindow * 1000, grade === 'slow-ratio' ? count : 0);
    let trial: Trial | undefined;
    let settled = false;

    const settle = (bad: boolean | undefined): void => {
      settled = true;
      if (trial === undefined || trial !== this.trial) return;
      trial.deadlines.delete(probe);
      if (bad === true) this.moveTo('open');
      else if (bad === false && ++trial.successes >= this.rule.probeCount) this.moveTo('closed');
    };

    const probe: Hold = {
      commit: () => {
        if (this.state === 'open') this.moveTo('half-open');
        trial = this.trial;
        trial?.deadlines.set(probe, Infinity);
      },
      start: (_call, now) => trial?.deadlines.set(probe, now + patienceMs),
      respond: (call, verdict) => {
        if (!settled) settle(this.isBad(call, verdict));
      },
      exit: (call, outcome) => {
        if (!settled) settle(this.isBad(call, outcome));
      },
      abandon: () => settle(undefined),
    };
    return probe;
  }

  private moveTo(to: BreakerState): void {
    const { state: from, resource, rule } = this;
    this.state = to;
    this.trial = to === 'half-open' ? { deadlines: new Map(), successes: 0 } : undefined;
    this.total = this.bad = 0;
    if (to === 'open') this.openedAt = this.engine.clock.now();
    if (to !== from) this.engine.reporter.notify({ type: 'breaker', resource, rule, from, to });
  }
}
