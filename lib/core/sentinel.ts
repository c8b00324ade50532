import type { Observable } from 'rxjs';
import { BlockException, withoutStack } from './block-exception.js';
import type { CallOptions } from './call.js';
import type { Quota } from './check.js';
import type { Cluster } from './cluster/cluster.js';
import { Engine } from './engine.js';
import { Entry } from './entry.js';
import type { Notice, SentinelEvent } from './events.js';
import type { Observer } from './observers.js';
import { perform, type RunOptions, type Work } from './perform.js';
import { checksFor } from './plan.js';
import { Planner } from './planner.js';
import { Refusal } from './refusal.js';
import type { Resource } from './resource.js';
import { Resources } from './resources.js';
import { idleFieldIn, readsCaller } from './rules/consistency.js';
import { LAYERS, type Layer } from './rules/layers.js';
import type { ListedRule } from './rules/listed-rule.js';
import { parseRulesOrThrow } from './rules/parse-rules.js';
import { describeProblem, quote } from './rules/problems.js';
import { RuleBook } from './rules/rule-book.js';
import type { Rules, RuleSet } from './rules/schemas.js';
import { settingsFrom, type SentinelOptions } from './settings.js';
import { SignalReader, type Signals } from './signals/signal-reader.js';
import { runChecks } from './slot-chain.js';
import type { Breaker } from './slots/breaker.js';
import type { Clock } from './time/clock.js';
import { SystemClock } from './time/system-clock.js';
import { Turns } from './turns.js';

const NO_OPTIONS: RunOptions = {};
const CLOSING = { kind: 'system' } as const;
/** Where the shed calls that belong to no resource are counted. */
const UNNAMED_INBOUND = '(inbound)';

/** The flow-control engine. It shares nothing with any other instance. */
export class Sentinel {
  readonly clock: Clock;
  /** The rules of all layers. */
  readonly rules: RuleBook;
  readonly cluster: Cluster | undefined;
  /** Blocks, breaker changes, rule changes, warnings, and faults of sources and stores. */
  readonly events: Observable<SentinelEvent>;
  /** The events other than blocks. Subscribing to these adds nothing to the cost of a refusal. */
  readonly notices: Observable<Notice>;
  /** @internal */
  readonly engine: Engine;
  private readonly planner: Planner;
  private readonly known: Resources;
  private readonly turns: Turns;
  private signalReader: SignalReader | undefined;
  private rulesReadCaller = false;

  constructor(options: SentinelOptions = {}) {
    this.clock = options.clock ?? new SystemClock();
    this.engine = new Engine(this.clock, settingsFrom(options));
    this.cluster = options.cluster?.join(this.engine);
    this.rules = new RuleBook((layer, added) => this.rulesChanged(layer, added));
    this.planner = new Planner(this.engine, this.rules, this.cluster);
    this.known = new Resources(this.engine, this.rules, this.planner);
    this.turns = new Turns(this.clock);
    this.events = this.engine.reporter.events.asObservable();
    this.notices = this.engine.reporter.notices.asObservable();
  }

  /** Runs `work` once the rules allow it, and resolves with its result. Rejects with a `BlockException` if they do not. */
  run<Result>(
    resource: string | Resource,
    work: Work<Result>,
    options: RunOptions = NO_OPTIONS,
  ): Promise<Result> {
    try {
      options.signal?.throwIfAborted();
      const entry = this.enter(resource, options);
      if (entry instanceof Refusal) return Promise.reject(this.toError(entry));
      if (entry.running) return Promise.resolve(perform(entry, work));
      if (entry.confirmation === undefined || options.signal) return this.runInTurn(entry, work);
      return entry.confirmation
        .whenAnswered()
        .then(this.afterAnswer.bind(this, entry, work)) as Promise<Result>;
    } catch (error) {
      // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- the work's own, whatever it is
      return Promise.reject(error);
    }
  }

  /** Decides a call at once, with no promise and no throw. Tell the two results apart by `admitted`; an entry must `exit`. */
  enter(resource: string | Resource, options: CallOptions = NO_OPTIONS): Entry | Refusal {
    const call = this.callTo(resource, options);
    const refusal = runChecks(checksFor(call.target.plan, options.origin), call);
    if (refusal !== undefined) return refusal;
    call.commit();
    return this.engine.closed && !call.running ? call.refusedBy(CLOSING, undefined) : call;
  }

  /** Asks only the system rules, and takes nothing: for turning a request away before any work is spent on it. */
  shed(resource: Resource | undefined, { cost, prioritized }: CallOptions = NO_OPTIONS): Refusal | undefined {
    const { shedding } = this.planner;
    if (shedding.length === 0) return undefined;
    return runChecks(
      shedding,
      this.callTo(resource ?? UNNAMED_INBOUND, { cost, prioritized, inbound: true }),
    );
  }

  /** What the caller has left of each limit that applied to a call. */
  quotas(decision: Entry | Refusal): Quota[] {
    const call = (decision instanceof Refusal ? decision.call : decision) as Entry;
    return checksFor(call.target.plan, call.options.origin).flatMap((check) => check.quota?.(call) ?? []);
  }

  /** The error for a refusal. */
  toError(refusal: Refusal): BlockException {
    return withoutStack(() => new BlockException(refusal));
  }

  /** Replaces, in this method's own layer, the kinds of rule that `rules` names. If any rule is bad it throws, and nothing changes. */
  loadRules(rules: RuleSet): void {
    this.rules.set(LAYERS.loadRules, parseRulesOrThrow(rules, 'loadRules'));
  }

  /** The rules in force, from all layers, with defaults filled in. */
  getRules(): Rules {
    return this.rules.inForce();
  }

  /** A handle that spares each call the look-up by name. */
  resource(name: string): Resource {
    return this.known.pin(name);
  }

  /** Every resource that has been called, or asked for with `resource`. */
  resources(): Resource[] {
    return this.known.all();
  }

  /** What system rules judge by. Response times and queue delay are measured from the first reading on. */
  signals(): Signals {
    this.signalReader ??= new SignalReader(this.engine, (observer) => this.observe(observer));
    return this.signalReader.read();
  }

  breakers(): Breaker[] {
    return this.resources().flatMap(({ plan }) => plan.breakers);
  }

  /** Holds a resource's breakers open or closed, until `'auto'` hands them back to their rules. */
  forceBreaker(resource: string, state: 'open' | 'closed' | 'auto'): void {
    if (!this.rules.matching(resource).some(({ kind }) => kind === 'degrade')) {
      throw new Error(`${quote(resource)} has no degrade rule, so it has no breaker to force`);
    }
    for (const breaker of this.known.pin(resource).plan.breakers) breaker.force(state);
  }

  /** Whether origin, context and keys must follow a call into inner resources. Hosts skip that work when not. */
  get needsCallContext(): boolean {
    const { reporter, settings } = this.engine;
    return this.rulesNeedCaller() || settings.slots.length > 0 || reporter.observers.needCallContext;
  }

  /** Starts an observer, and returns the function that stops it. */
  observe(observer: Observer): () => void {
    const { reporter } = this.engine;
    reporter.observers = reporter.observers.with(observer);
    return () => {
      reporter.observers = reporter.observers.without(observer);
    };
  }

  /** For sources and stores. */
  emit(notice: Notice): void {
    this.engine.reporter.notify(notice);
  }

  warnOnce(message: string): void {
    this.engine.reporter.warnOnce(message);
  }

  /** Refuses the calls that are waiting, and any that would have to from now on. Running calls finish. */
  async close(): Promise<void> {
    const { engine } = this;
    if (engine.closed) return;
    engine.closed = true;
    engine.loop.stop();
    this.refuseWaiting();
    await this.cluster?.close();
  }

  /** @internal */
  refuseWaiting(): void {
    for (const entry of this.engine.waiting.list()) entry.drop(CLOSING);
  }

  protected rulesNeedCaller(): boolean {
    return this.rulesReadCaller;
  }

  /** A call that the store admits at once needs no turn. */
  private afterAnswer<Result>(entry: Entry, work: Work<Result>): Result | Promise<Result> {
    const { refusal, answeredAt } = entry.confirmation!;
    if (refusal) throw this.toError(refusal);
    return entry.waitMs === 0 && entry.start(answeredAt) ? perform(entry, work) : this.runInTurn(entry, work);
  }

  private runInTurn<Result>(entry: Entry, work: Work<Result>): Promise<Result> {
    const { signal } = entry.options as RunOptions;
    return this.turns.wait(entry, signal).then(this.afterWait.bind(this, entry, work)) as Promise<Result>;
  }

  private afterWait<Result>(
    entry: Entry,
    work: Work<Result>,
    refusal: Refusal | undefined,
  ): Result | Promise<Result> {
    if (refusal) throw this.toError(refusal);
    return perform(entry, work);
  }

  private callTo(resource: string | Resource, options: CallOptions): Entry {
    const named = typeof resource === 'string';
    const target = named ? this.known.get(resource) : resource;
    return new Entry(this.engine, target, named ? resource : target.name, options, this.clock.now());
  }

  private rulesChanged(layer: Layer, added: readonly ListedRule[]): void {
    this.planner.rulesChanged();
    this.rulesReadCaller = this.rules.some(readsCaller);
    for (const listed of added) this.warnOfIdleFields(listed);
    if (added.some(isShared)) this.joinCluster();
    this.emit({ type: 'rules', layer: layer.name });
  }

  private warnOfIdleFields(listed: ListedRule): void {
    const { kind, rule } = listed;
    if (kind === 'system' || !rule.enabled) return;
    const [field, message] = idleFieldIn(listed) ?? [];
    if (message) this.warnOnce(describeProblem({ kind, resource: rule.resource, field, message }));
  }

  private joinCluster(): void {
    if (this.cluster) return this.cluster.open();
    this.warnOnce(
      'A rule has clusterMode but no cluster store is configured, so this instance is the whole cluster.',
    );
  }
}

function isShared({ rule }: ListedRule): boolean {
  return rule.enabled && 'clusterMode' in rule && rule.clusterMode;
}
