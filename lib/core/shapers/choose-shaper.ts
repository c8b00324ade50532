import type { Engine } from '../engine.js';
import type { ShapingRule } from '../rules/schemas.js';
import { Geometry } from '../statistics/geometry.js';
import { Adaptive } from './adaptive.js';
import { Concurrency } from './concurrency.js';
import { FailFast } from './fail-fast.js';
import { FoldedWarmUp } from './folded-warm-up.js';
import { Pacer } from './pacer.js';
import type { RateShaper, Shaper } from './shaper.js';
import { TokenBucket } from './token-bucket.js';
import { WarmUp } from './warm-up.js';

/** Rules of the same shape keep the same type of state. */
export type Shape = ShapingRule['controlBehavior'] | 'concurrency' | 'adaptive';

export function shapeOf({ grade, adaptive, controlBehavior, burstCount }: ShapingRule): Shape {
  if (grade === 'concurrency') return adaptive ? 'adaptive' : 'concurrency';
  return controlBehavior === 'reject' && burstCount > 0 ? 'token-bucket' : controlBehavior;
}

/** The shaper for a rule, at its own count or at another (one key's, or one instance's share). */
export function chooseShaper(engine: Engine, rule: ShapingRule, count: number = rule.count): Shaper {
  const { sampleCount, coldFactor } = engine.settings;
  // Half a call a second is one call in two seconds.
  const stretched = count > 0 && count < 1;
  const limit = stretched ? 1 : count;
  const windowMs = (rule.durationInSec * 1000) / (stretched ? count : 1);
  const geometry = windowMs === engine.second.spanMs ? engine.second : new Geometry(windowMs, sampleCount);
  const warmingUp = (inner: RateShaper): Shaper => {
    const warmUp = new WarmUp(inner, rule.warmUpPeriodSec * 1000, coldFactor, geometry.exact);
    return isFlowRule(rule) ? warmUp : new FoldedWarmUp(warmUp);
  };

  switch (shapeOf(rule)) {
    case 'adaptive':
      return new Adaptive(count, isFlowRule(rule));
    case 'concurrency':
      return new Concurrency(count, isFlowRule(rule));
    case 'reject':
      return new FailFast(limit, geometry, true);
    case 'warm-up':
      return warmingUp(new FailFast(limit, geometry, false));
    case 'queue':
      return new Pacer(limit, windowMs, rule.maxQueueingTimeMs);
    case 'warm-up-queue':
      return warmingUp(new Pacer(limit, windowMs, rule.maxQueueingTimeMs));
    case 'token-bucket':
      return new TokenBucket(limit, windowMs, rule.burstCount);
  }
}

function isFlowRule(rule: ShapingRule): boolean {
  return 'strategy' in rule;
}
