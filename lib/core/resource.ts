import type { Plan } from './plan.js';
import type { Planner } from './planner.js';
import { FIRST_FACTOR, hashOf, SECOND_FACTOR } from './statistics/fingerprint.js';
import { Meter } from './statistics/meter.js';
import { Totals } from './statistics/totals.js';

/** Something that is protected: a route, a method, or any name given to `run`. */
export class Resource {
  readonly meter = new Meter();
  readonly totals = new Totals();
  /** A host holds on to it, so it is never forgotten. */
  pinned = false;
  /** @internal The halves of its name's fingerprint. */
  readonly firstHash: number;
  /** @internal */
  readonly secondHash: number;
  private lastPlan: Plan | undefined = undefined;
  private plannedVersion = -1;

  constructor(
    private readonly planner: Planner,
    readonly name: string,
    /** For a resource that stands for many names: one of them, to match patterns against. */
    readonly ruleName: string = name,
  ) {
    this.firstHash = hashOf(name, FIRST_FACTOR);
    this.secondHash = hashOf(name, SECOND_FACTOR);
  }

  /** What its calls must pass. Worked out on first use after a rule change, so a reload costs little. */
  get plan(): Plan {
    return this.plannedVersion === this.planner.version ? this.lastPlan! : this.planAnew();
  }

  private planAnew(): Plan {
    this.lastPlan = this.planner.plan(this, this.lastPlan);
    this.plannedVersion = this.planner.version;
    return this.lastPlan;
  }
}
