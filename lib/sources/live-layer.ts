import { setImmediate as letOthersRun } from 'node:timers/promises';
import type { Layer } from '../core/rules/layers.js';
import { parseInSlices, type ParsedRules, type Vet } from '../core/rules/parse-rules.js';
import { describeProblem, InvalidRulesError, MOST_PROBLEMS_SHOWN } from '../core/rules/problems.js';
import type { Sentinel } from '../core/sentinel.js';
import { withLastGood } from './last-good.js';
import { asError, reasonOf } from './rule-source.js';

/** A layer whose rules come from outside while the app runs, so that a mistake in them must not stop it. */
export class LiveLayer {
  /** The faults that have been emitted and still stand. */
  private standing = new Set<string>();
  private waiting: { readonly ruleSet: unknown } | undefined;
  private work: Promise<void> | undefined;
  private failedSinceApply = false;
  private stopped = false;

  constructor(
    private readonly sentinel: Sentinel,
    private readonly layer: Layer,
    private readonly vet?: Vet,
  ) {}

  /**
   * Makes `ruleSet` the layer's whole content. A bad rule is emitted as a fault once, and its resource keeps its
   * last good rules. A small set applies before this returns; a large one is read in slices. Never rejects.
   */
  apply(ruleSet: unknown): Promise<void> {
    const busy = this.waiting !== undefined;
    this.waiting = { ruleSet: Array.isArray(ruleSet) && ruleSet.length === 0 ? {} : ruleSet };
    this.failedSinceApply = false;
    if (!busy) this.work = this.catchUp();
    return this.work!;
  }

  /** Reports that the rules cannot be had. Those in force stay. */
  fail(error: Error): void {
    this.failedSinceApply = true;
    const reason = reasonOf(error);
    this.report(reason, reason, error);
  }

  /** Abandons a set that is still being read. */
  stop(): void {
    this.stopped = true;
  }

  /** Of the sets that arrive while one is being read, only the newest is read next. */
  private async catchUp(): Promise<void> {
    while (this.waiting) {
      const current = this.waiting;
      try {
        const slices = parseInSlices(current.ruleSet, this.vet);
        let slice = slices.next();
        for (; !slice.done && !this.stopped; slice = slices.next()) await letOthersRun();
        if (slice.done && !this.stopped) this.commit(slice.value);
      } catch (error) {
        this.fail(asError(error));
      }
      if (this.waiting === current) this.waiting = undefined;
    }
  }

  private commit(parsed: ParsedRules): void {
    const { sentinel, layer } = this;
    sentinel.rules.set(
      layer,
      withLastGood(parsed, () => sentinel.rules.of(layer)),
    );
    if (parsed.problems.length > 0) this.reportProblems(parsed);
    else if (this.standing.size > 0 && !this.failedSinceApply) {
      this.standing.clear();
      sentinel.emit({ type: 'recovery', source: layer.name, message: 'its rules are in force' });
    }
  }

  private reportProblems({ problems }: ParsedRules): void {
    const error = new InvalidRulesError(this.layer.name, problems);
    const shown = problems.slice(0, MOST_PROBLEMS_SHOWN);
    if (problems.length > shown.length)
      shown.push({ message: `${problems.length - shown.length} more problems` });
    // A rule that has only moved in its list is the same fault, unless its place is all that names it.
    const identities = shown.map((problem) =>
      describeProblem(problem.resource ? { ...problem, index: undefined } : problem),
    );
    shown.forEach((problem, at) => this.report(identities[at]!, describeProblem(problem), error));
    this.standing = new Set(identities);
  }

  private report(identity: string, message: string, error: Error): void {
    if (this.standing.has(identity)) return;
    // A source whose every message differs must not grow this without end.
    if (this.standing.size > 4 * MOST_PROBLEMS_SHOWN) this.standing.clear();
    this.standing.add(identity);
    this.sentinel.emit({ type: 'fault', source: this.layer.name, message, error });
  }
}
