import type { Entry } from '../entry.js';
import { keyText } from '../keys/key-text.js';
import type { Observer } from '../observers.js';
import type { Refusal } from '../refusal.js';
import type { Rule } from '../rules/schemas.js';
import type { Sentinel } from '../sentinel.js';
import type { Wait } from '../time/clock.js';
import { Tallies } from './tallies.js';

/** Who has been calling what in the last 30 to 60 seconds. */
export class Callers implements Observer {
  readonly origins: Tallies;
  /** Calls to inner resources, named by the resource that they came in through. See `followCalls`. */
  readonly contexts: Tallies;
  /** The verdicts of per-key rules. A call counts once for each rule that judged it. */
  readonly keys: Tallies;
  private readonly stopObserving: () => void;
  private following: { readonly end: Wait; readonly stop: () => void } | undefined;

  constructor(private readonly sentinel: Sentinel) {
    this.origins = new Tallies(sentinel.clock);
    this.contexts = new Tallies(sentinel.clock);
    this.keys = new Tallies(sentinel.clock);
    this.stopObserving = sentinel.observe(this);
  }

  /** Has origin and context carried into inner calls for a while. That slows each request, so ask only while someone looks. */
  followCalls(forMs: number): void {
    const { clock } = this.sentinel;
    this.stopFollowing();
    const stop = this.sentinel.observe({ needsCallContext: true });
    this.following = { stop, end: clock.schedule(clock.now() + forMs, stop, { background: true }) };
  }

  decided({ target, options: { origin, context } }: Entry, refusal: Refusal | undefined): void {
    const refused = refusal !== undefined;
    if (origin) this.origins.count(target, keyText(origin), refused);
    if (context && context !== target.name) this.contexts.count(target, context, refused);
  }

  keyChecked(call: Entry, _rule: Rule<'paramFlow'>, key: string, refused: boolean): void {
    this.keys.count(call.target, key, refused);
  }

  close(): void {
    for (const tallies of [this.origins, this.contexts, this.keys]) tallies.close();
    this.stopFollowing();
    this.stopObserving();
  }

  private stopFollowing(): void {
    this.following?.end.cancel();
    this.following?.stop();
  }
}
