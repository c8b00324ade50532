import type { Engine } from './engine.js';
import { isIdle } from './plan.js';
import type { Planner } from './planner.js';
import { Resource } from './resource.js';
import type { RuleBook } from './rules/rule-book.js';

/** Resources that a host pins or a rule names are kept beyond this. */
export const MAX_RESOURCES = 20_000;
export const OVERFLOW_RESOURCE = '(other)';
const MOST_TRIED = 8;

/** The resources that have been seen. Names made from user input cannot grow it without end, nor escape the rules. */
export class Resources {
  private readonly byName = new Map<string, Resource>();
  /** One for each combination of patterns that the names without room have matched. */
  private readonly overflow = new Map<string, Resource>();
  private sweep: Iterator<Resource, undefined> | undefined;

  constructor(
    private readonly engine: Engine,
    private readonly rules: RuleBook,
    private readonly planner: Planner,
  ) {}

  all(): Resource[] {
    return [...this.byName.values(), ...this.overflow.values()];
  }

  get(name: string): Resource {
    return this.byName.get(name) ?? this.firstSeen(name);
  }

  pin(name: string): Resource {
    const resource = this.byName.get(name) ?? this.add(name);
    resource.pinned = true;
    return resource;
  }

  private firstSeen(name: string): Resource {
    return this.hasRoomFor(name) ? this.add(name) : this.overflowFor(name);
  }

  private add(name: string): Resource {
    const resource = new Resource(this.planner, interned(name));
    this.byName.set(resource.name, resource);
    return resource;
  }

  private hasRoomFor(name: string): boolean {
    if (typeof name !== 'string' || name === '') throw new TypeError('A resource needs a name');
    return this.byName.size < MAX_RESOURCES || this.forgetOne() || this.planner.isNamed(name);
  }

  private forgetOne(): boolean {
    const now = this.engine.clock.now();
    for (let tried = 0; tried < MOST_TRIED; tried++) {
      const resource = this.sweep?.next().value;
      if (resource === undefined) this.sweep = this.byName.values();
      else if (this.isForgettable(resource, now)) return this.byName.delete(resource.name);
    }
    return false;
  }

  private isForgettable({ pinned, meter, name, plan }: Resource, now: number): boolean {
    if (pinned || meter.inFlight > 0 || meter.sum(now, this.engine.second) > 0) return false;
    return !this.planner.isNamed(name) && isIdle(plan, now);
  }

  private overflowFor(name: string): Resource {
    const patterns = [...new Set(this.rules.matching(name).map(({ target }) => target))].join(' ');
    let resource = this.overflow.get(patterns);
    if (resource === undefined) {
      const sharedName = `${OVERFLOW_RESOURCE} ${patterns}`.trim();
      resource = new Resource(this.planner, sharedName, interned(name));
      this.overflow.set(patterns, resource);
      this.engine.reporter.warnOnce(
        `More than ${MAX_RESOURCES} resources are in use, so new ones share their limits. Is a name made from user input?`,
      );
    }
    return resource;
  }
}

/** V8's one copy of a text. It is the same object as a literal, so look-ups compare no characters, and never a slice of a longer text. */
function interned(name: string): string {
  return Object.keys({ __proto__: null, [name]: true })[0]!;
}
