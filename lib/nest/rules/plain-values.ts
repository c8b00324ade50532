import { queues, type Objection } from '../../core/rules/consistency.js';
import type { KindedRule } from '../../core/rules/schemas.js';

/** Why a rule cannot work on the method at `place`, which returns a plain value and so cannot wait. */
export function objectionToWaiting({ kind, rule }: KindedRule, place: string): Objection | undefined {
  if ((kind !== 'flow' && kind !== 'paramFlow') || !rule.enabled) return undefined;
  const field = queues(rule) ? 'controlBehavior' : rule.clusterMode ? 'clusterMode' : undefined;
  return field && [field, `needs a method that can wait, and ${place} returns a plain value (make it async)`];
}
