import { BadRequestException, StreamableFile } from '@nestjs/common';
import { map, type Observable } from 'rxjs';
import { outcomeOfError, type Entry, type Outcome, type Refusal, type Resource } from '../../core/index.js';
import { quote } from '../../core/rules/problems.js';
import { isCost } from '../decorators/resource-options.js';
import type { HandlerRef } from '../planning/handlers.js';
import type { MethodPlan } from '../planning/method-plan.js';
import type { Runtime } from '../runtime.js';
import { onceAborted } from '../transports/shared-listeners.js';
import type { Caller } from './caller.js';
import type { Method } from './method-wrapper.js';
import { turnOf, type Departure } from './turn.js';

/** One call to a protected method, from its decision to its exit. This is all that a provider's call needs. */
export class Call {
  /** Present while the call holds a slot or a place in a queue. */
  entry: Entry | undefined = undefined;
  refusal: Refusal | undefined = undefined;

  constructor(
    readonly runtime: Runtime,
    readonly plan: MethodPlan,
    readonly resource: Resource,
    readonly caller: Caller,
  ) {}

  get inbound(): boolean {
    return false;
  }

  get waiting(): boolean {
    return this.entry !== undefined && !this.entry.running;
  }

  /** The handler that answers this call's refusal. Someone who may not call at all gets none. */
  get refusalHandler(): HandlerRef | undefined {
    return this.refusal?.kind === 'authority' ? undefined : (this.plan.blockHandler ?? this.plan.fallback);
  }

  /** Runs the slot chain. Guard, interceptor and wrapper may all ask, and only the first is counted. */
  decide(args?: readonly unknown[]): void {
    if (this.entry !== undefined || this.refusal !== undefined) return;
    const { caller, resource, inbound } = this;
    const { prioritized } = this.plan.options;
    this.decided(
      this.runtime.sentinel.enter(resource, {
        origin: caller.origin,
        context: caller.context,
        cost: this.cost(),
        prioritized:
          typeof prioritized === 'boolean' ? prioritized : isYes(prioritized && caller.read(prioritized)),
        args: resource.plan.readsArgs ? this.argumentsForRules(args) : undefined,
        inbound,
        keys: caller,
        screened: inbound,
      }),
    );
  }

  /** For a call that is waiting: emits once it runs or is refused. */
  turn(args: readonly unknown[] = []): Observable<void> {
    const entry = this.entry!;
    return turnOf(entry, this.runtime.sentinel.clock, this.departure(args)).pipe(
      // A shared limit is decided only once the cluster has answered.
      map((refusal) => (refusal || entry.confirmation) && this.decided(refusal ?? entry)),
    );
  }

  /** For a call that is waiting and cannot. The cluster's answer would come too late, so this instance's stands. */
  skipTurn(): void {
    const entry = this.entry!;
    const refusal = entry.confirmation?.forgo();
    if (refusal) this.decided(refusal);
    else if (entry.waitMs === 0) entry.start();
    else this.decided(entry.refusedBy({ kind: 'flow' }, entry.waitMs));
  }

  /** The method has given a result that is no Observable. */
  workSucceeded(result: unknown): void {
    // A slow download is not a slow response, and says nothing more to a breaker.
    if (result instanceof StreamableFile) this.entry?.respond('success');
    this.workEnded('success');
  }

  /** The method has returned a stream, which may never be subscribed to. */
  workPaused(): void {}

  workResumed(): void {}

  workEnded(outcome: Outcome): void {
    this.entry?.exit(outcome);
  }

  /** Work fails when it is aborted, and that is its caller's doing. */
  outcomeOf(error: unknown, args: readonly unknown[]): Outcome {
    if (!this.inbound && signalAmong(args)?.aborted) return 'cancelled';
    return outcomeOfError(error, this.plan.options.exceptionsToIgnore);
  }

  /** Calls a `blockHandler` or `fallback`. */
  answer(handler: Method, error: unknown, args: readonly unknown[]): unknown {
    return handler(error, ...args);
  }

  /** An error as it must leave the method. */
  outgoing(error: unknown): unknown {
    return error;
  }

  protected decided(decision: Entry | Refusal): void {
    this.entry = decision.admitted ? decision : undefined;
    this.refusal = decision.admitted ? undefined : decision;
  }

  protected argumentsForRules(args: readonly unknown[] | undefined): readonly unknown[] | undefined {
    return args;
  }

  protected departure(args: readonly unknown[]): Departure {
    const signal = signalAmong(args);
    return (leave) => {
      if (!signal?.aborted) return signal && onceAborted(signal, () => leave(signal.reason));
      leave(signal.reason);
    };
  }

  protected cost(): number | undefined {
    const { cost } = this.plan.options;
    if (cost === undefined || typeof cost === 'number') return cost;
    const value = this.caller.read(cost) ?? 1;
    const number = typeof value === 'string' && value.trim() !== '' ? Number(value) : value;
    if (isCost(number)) return number;
    throw new BadRequestException(`The cost of a call must be a number of 0 or more, got ${quote(value)}`);
  }
}

/** A provider's caller leaves by an `AbortSignal` that is an argument, or an argument's `signal`. */
function signalAmong(args: readonly unknown[]): AbortSignal | undefined {
  return args
    .map((arg) => (typeof arg === 'object' && arg !== null && 'signal' in arg ? arg.signal : arg))
    .find((each) => each instanceof AbortSignal);
}

/** A header or a query says no with text. */
export function isYes(value: unknown): boolean {
  return Boolean(value) && value !== 'false' && value !== '0';
}
