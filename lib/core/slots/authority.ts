import { PASS, type Answer, type Call } from '../call.js';
import type { Check } from '../check.js';
import { originsOf } from '../rules/consistency.js';
import type { Rule } from '../rules/schemas.js';

/** An allow list or a deny list of origins. A call with no origin is on neither. */
export class AuthorityCheck implements Check {
  readonly kind = 'authority';
  private readonly origins: ReadonlySet<string | undefined>;

  constructor(readonly rule: Rule<'authority'>) {
    this.origins = originsOf(rule);
  }

  check(call: Call): Answer {
    return this.origins.has(call.options.origin) === (this.rule.strategy === 'allow') ? PASS : call.refuse();
  }
}
