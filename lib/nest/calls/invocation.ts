import {
  catchError,
  defer,
  firstValueFrom,
  from,
  isObservable,
  lastValueFrom,
  mergeMap,
  Observable,
  of,
  tap,
} from 'rxjs';
import { isThenable } from '../../core/perform.js';
import type { Shape } from '../decorators/resource-options.js';
import type { HandlerRef } from '../planning/handlers.js';
import type { MethodPlan } from '../planning/method-plan.js';
import type { Runtime } from '../runtime.js';
import { Call } from './call.js';
import { Caller } from './caller.js';
import type { Method } from './method-wrapper.js';

/** Runs a method that other code, not Nest's pipeline, has called. The result has the shape that the method's has. */
export function callInnerMethod(
  runtime: Runtime,
  plan: MethodPlan,
  instance: object,
  method: Method,
  args: unknown[],
): unknown {
  const { shape } = plan;
  const resource = plan.resource!;
  runtime.sentinel.callerDemand.noteInnerCall(resource.name);
  const caller = Caller.of(runtime.sentinel.selectors, resource.name);
  const invoke = (): unknown =>
    new Invocation(new Call(runtime, plan, resource, caller), instance, method, args, shape).start();

  // Each subscription is a call of its own, so that one never made takes no slot and a retry is counted.
  if (shape === 'observable') return defer(() => asObservable(invoke()));
  if (shape !== 'promise') return invoke();
  try {
    return Promise.resolve(invoke());
  } catch (error) {
    // eslint-disable-next-line @typescript-eslint/prefer-promise-reject-errors -- whatever the method threw
    return Promise.reject(error);
  }
}

/** Takes a call through its method: decides and waits if nobody has, runs the work, and lets the handlers answer. */
export class Invocation {
  constructor(
    private readonly call: Call,
    private readonly instance: object,
    private readonly method: Method,
    private readonly args: unknown[],
    /** Absent when the method's caller takes any shape. */
    private readonly shape?: Shape,
  ) {}

  start(): unknown {
    const { call, shape, args } = this;
    call.decide(args);
    if (call.waiting && shape === 'value') call.skipTurn();
    if (!call.waiting) return this.proceed();
    if (shape === 'observable') return call.turn(args).pipe(mergeMap(() => asObservable(this.proceed())));
    return firstValueFrom(call.turn(args)).then(() => this.proceed());
  }

  private proceed(): unknown {
    const { call } = this;
    if (call.refusal) {
      const block = call.runtime.sentinel.toError(call.refusal);
      return this.answer(call.refusalHandler, block);
    }
    let result: unknown;
    try {
      result = this.asCaller(() => this.method.apply(this.instance, this.args));
    } catch (error) {
      return this.failed(error);
    }
    if (this.shape === 'value' || !isThenable(result)) return this.returned(result);
    return result.then(
      (value) => this.returned(value),
      (error) => this.failed(error),
    );
  }

  private returned(result: unknown): unknown {
    const { call } = this;
    const willBeSubscribed = call.inbound || this.shape === 'observable' || call.plan.role === 'field';
    if (willBeSubscribed && isObservable(result)) {
      call.workPaused();
      return this.followed(result);
    }
    call.workSucceeded(result);
    return result;
  }

  private followed(stream: Observable<unknown>): Observable<unknown> {
    const { call } = this;
    return new Observable((subscriber) => {
      let emitted = false;
      const watched = stream.pipe(
        tap({
          next: () => {
            if (!emitted) call.entry?.respond('success');
            emitted = true;
          },
          complete: () => call.workEnded('success'),
          // Taking the first value and leaving, as `firstValueFrom` does, is a success.
          unsubscribe: () => call.workEnded(emitted ? 'success' : 'cancelled'),
        }),
        catchError((error) => asObservable(this.failed(error))),
      );
      call.workResumed();
      return this.asCaller(() => watched.subscribe(subscriber));
    });
  }

  private failed(error: unknown): unknown {
    const { call } = this;
    const outcome = call.outcomeOf(error, this.args);
    call.workEnded(outcome);
    return this.answer(outcome === 'error' ? call.plan.fallback : undefined, error);
  }

  private answer(handler: HandlerRef | undefined, error: unknown): unknown {
    const { call, instance, args } = this;
    if (handler === undefined) throw call.outgoing(error);
    const result = this.asCaller(() => call.answer(handler.on(instance), error, args));
    return this.shape === 'promise' && isObservable(result) ? lastValueFrom(result) : result;
  }

  private asCaller<Result>(work: () => Result): Result {
    const { runtime, caller } = this.call;
    return runtime.sentinel.needsCallContext ? caller.run(work) : work();
  }
}

function asObservable(result: unknown): Observable<unknown> {
  if (isThenable(result)) return from(result).pipe(mergeMap(asObservable));
  return isObservable(result) ? result : of(result);
}
