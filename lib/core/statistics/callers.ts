import type { Entry } from '../entry.js';
import { keyText } from '../keys/key-text.js';
import type { Observer } from '../observers.js';
import type { Refusal } from '../refusal.js';
import type { Rule } from '../rules/schemas.js';
import type { Sentinel } from '../sentinel.js';
import type { Wait } from '../time/clock.js';
import { Tallies, type Tally } from './tallies.js';

/** Who has been calling what in the last 30 to 60 seconds. */
export class Callers implements Observer {
  private readonly byOrigin: Tallies;
  private readonly byContext: Tallies;
  private readonly byKey: Tallies;
  private readonly stopObserving: () => void;
  private following: { readonly end: Wait; readonly stop: () => void } | undefined;

  constructor(private readonly sentinel: Sentinel) {
    this.byOrigin = new Tallies(sentinel.clock);
    this.byContext = new Tallies(sentinel.clock);
    this.byKey = new Tallies(sentinel.clock);
    this.stopObserving = sentinel.observe(this);
  }

  /** Busiest first, as are `contexts` and `keys`. */
  origins(resource?: string): Tally[] {
    return this.byOrigin.list(resource);
  }

  /** Calls to inner resources, named by the resource that they came in through. See `followCalls`. */
  contexts(resource?: string): Tally[] {
    return this.byContext.list(resource);
  }

  /** The verdicts of per-key rules. A call counts once for each rule that judged it. */
  keys(resource?: string): Tally[] {
    return this.byKey.list(resource);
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
    if (origin) this.byOrigin.countAt(target, keyText(origin), refused);
    if (context && context !== target.name) this.byContext.count(target.name, context, refused);
  }

  keyChecked(call: Entry, _rule: Rule<'paramFlow'>, key: string, refused: boolean): void {
    this.byKey.count(call.target.name, key, refused);
  }

  close(): void {
    for (const tallies of [this.byOrigin, this.byContext, this.byKey]) tallies.close();
    this.stopFollowing();
    this.stopObserving();
  }

  private stopFollowing(): void {
    this.following?.end.cancel();
    this.following?.stop();
  }
}
