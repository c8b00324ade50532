import type { Call } from './call.js';
import type { Refusal } from './refusal.js';
import type { Rule } from './rules/schemas.js';

/** Watches calls for metrics. While there is one, response times are recorded in each resource's totals. */
export interface Observer {
  /** Asks hosts to carry origin and context into inner calls even though no rule needs them. */
  readonly needsCallContext?: boolean;
  /** A call has started, or has been refused. */
  decided?(call: Call, refusal: Refusal | undefined): void;
  /** For an observer that has no use for the calls that pass. */
  refused?(refusal: Refusal): void;
  /** A dry-run rule has held back a refusal. */
  spared?(refusal: Refusal): void;
  /** A per-key rule has judged a key. */
  keyChecked?(call: Call, rule: Rule<'paramFlow'>, key: string, refused: boolean): void;
}

/** An engine's observers, sorted by what they ask for, so that a call visits only those that want it. */
export class Observers {
  readonly any: boolean;
  readonly needCallContext: boolean;
  private readonly ofDecisions: readonly Observer[];
  private readonly ofRefusals: readonly Observer[];
  private readonly ofKeys: readonly Observer[];

  constructor(private readonly all: readonly Observer[] = []) {
    this.any = all.length > 0;
    this.needCallContext = all.some((observer) => observer.needsCallContext);
    this.ofDecisions = all.filter((observer) => observer.decided !== undefined);
    this.ofRefusals = all.filter((observer) => observer.refused !== undefined);
    this.ofKeys = all.filter((observer) => observer.keyChecked !== undefined);
  }

  with(observer: Observer): Observers {
    return new Observers([...this.all, observer]);
  }

  without(observer: Observer): Observers {
    return new Observers(this.all.filter((each) => each !== observer));
  }

  decided(call: Call, refusal: Refusal | undefined): void {
    const { ofDecisions } = this;
    for (let i = 0; i < ofDecisions.length; i++) ofDecisions[i]!.decided!(call, refusal);
    if (refusal !== undefined) for (const observer of this.ofRefusals) observer.refused!(refusal);
  }

  spared(refusal: Refusal): void {
    for (const observer of this.all) observer.spared?.(refusal);
  }

  keyChecked(call: Call, rule: Rule<'paramFlow'>, key: string, refused: boolean): void {
    const { ofKeys } = this;
    for (let i = 0; i < ofKeys.length; i++) ofKeys[i]!.keyChecked!(call, rule, key, refused);
  }
}
