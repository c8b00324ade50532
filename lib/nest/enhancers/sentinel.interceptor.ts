import {
  Inject,
  Injectable,
  Optional,
  type CallHandler,
  type ExecutionContext,
  type NestInterceptor,
} from '@nestjs/common';
import { catchError, mergeMap, Observable, throwError } from 'rxjs';
import { BlockException, outcomeOfError, type Resource } from '../../core/index.js';
import { InboundCall } from '../calls/inbound-call.js';
import { heldWhileSubscribed } from '../calls/subscription.js';
import { RuntimeRef } from '../runtime-ref.js';

/** Decides an entry point's call, unless a guard has, and passes it on to the method's wrapper. */
@Injectable()
export class SentinelInterceptor implements NestInterceptor {
  constructor(@Optional() @Inject(RuntimeRef) private readonly ref?: RuntimeRef) {}

  intercept(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const call = InboundCall.of(context);
    if (call === undefined) return this.withRefusalsTranslated(context, next);
    if (call.overHttp) return call.clientHasLeft ? handle(call, next) : admit(call, next);

    if (call.interceptor === undefined) return this.take(call, next);
    if (call.interceptor !== this) return next.handle();
    // An interceptor outside this one is trying again. Its first attempt is decided, and may have been refused.
    return this.take(new InboundCall(call.runtime, call.plan, call.resource, call.arrival), next);
  }

  private take(call: InboundCall, next: CallHandler): Observable<unknown> {
    call.interceptor = this;
    call.untilIntercepted?.unsubscribe();
    return asResponse(call, next);
  }

  /** A method that is not a resource can still call one. On HTTP the filter sees to that. */
  private withRefusalsTranslated(context: ExecutionContext, next: CallHandler): Observable<unknown> {
    const transport = context.getType() !== 'http' && RuntimeRef.open(this.ref)?.transports.of(context);
    if (!transport) return next.handle();
    return next.handle().pipe(
      catchError((error) => {
        throw error instanceof BlockException ? transport.toError(error, context.getArgs()) : error;
      }),
    );
  }
}

function admit(call: InboundCall, next: CallHandler): Observable<unknown> {
  call.decide();
  return call.waiting ? call.turn().pipe(mergeMap(() => handle(call, next))) : handle(call, next);
}

function handle(call: InboundCall, next: CallHandler): Observable<unknown> {
  const rejection = call.rejection();
  if (rejection) return throwError(() => rejection);

  const { plan, caller, runtime, resource } = call;
  // A route's wrapper finds the call on the request. Any other's needs async storage, which only rules are worth.
  const handsOver = plan.role !== 'route' && (plan.decorated || isChecked(resource.plan));
  if (handsOver) caller.handedOver = call;
  return handsOver || runtime.sentinel.needsCallContext ? caller.run(() => next.handle()) : next.handle();
}

/** By rules of its own, by system rules or by a user's slot. */
function isChecked({ hasRules, checks }: Resource['plan']): boolean {
  return hasRules || checks.length > 0;
}

/** Off HTTP there is no response object to watch: the response is this stream. */
function asResponse(call: InboundCall, next: CallHandler): Observable<unknown> {
  const { options, isSubscription } = call.plan;
  return new Observable((subscriber) => {
    const fail = (error: unknown): void => {
      call.responseEnded(outcomeOfError(error, options.exceptionsToIgnore));
      subscriber.error(call.outgoing(error));
    };
    subscriber.add(() => call.responseEnded('cancelled'));
    try {
      return admit(call, next).subscribe({
        next: (value) => subscriber.next(isSubscription ? heldWhileSubscribed(value, call) : value),
        error: fail,
        complete() {
          call.responseEnded('success');
          subscriber.complete();
        },
      });
    } catch (error) {
      return fail(error);
    }
  });
}
