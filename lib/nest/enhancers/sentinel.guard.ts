import { Inject, Injectable, Optional, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { firstValueFrom, Subscription } from 'rxjs';
import { isYes } from '../calls/call.js';
import { Caller, type Arrival } from '../calls/caller.js';
import { InboundCall } from '../calls/inbound-call.js';
import type { MethodPlan } from '../planning/method-plan.js';
import { RuntimeRef } from '../runtime-ref.js';
import type { Runtime } from '../runtime.js';

/** How long the other guards have to pass a call, where nothing else tells us that one has refused it. */
const GUARDS_DEADLINE_MS = 5000;

/** The first guard: sheds for system rules, opens the call with its origin, and decides it if it is `beforeGuards`. */
@Injectable()
export class SentinelGuard implements CanActivate {
  constructor(@Optional() @Inject(RuntimeRef) private readonly ref?: RuntimeRef) {}

  canActivate(executionContext: ExecutionContext): boolean | Promise<boolean> {
    const runtime = RuntimeRef.open(this.ref);
    const plan = runtime?.plans.ofHandler(executionContext.getClass(), executionContext.getHandler());
    if (!runtime || !plan || plan.role === 'field') return true;
    // Off HTTP this guard may be both global and bound.
    if (plan.role !== 'route' && InboundCall.of(executionContext)?.plan === plan) return true;

    const transport = runtime.transports.of(executionContext, plan.role);
    const arrival = { executionContext, transport };
    const args = executionContext.getArgs<unknown[]>();
    const resource = plan.resourcesByTemplate?.get(runtime.transports.http.templateOf(args)) ?? plan.resource;
    const refusal = runtime.sentinel.shed(resource, sheddingOptions(runtime, plan, arrival));
    if (refusal) return verdict(transport.toError(refusal, args));

    // With no interceptor on an unknown transport, the wrapper takes the call for a provider's.
    const reachable = runtime.protectsAll || plan.role !== 'provider';
    const call = resource && reachable ? new InboundCall(runtime, plan, resource, arrival) : undefined;
    if (transport.remember && runtime.sentinel.needsCallContext) {
      transport.remember(args, call?.caller ?? new Caller(runtime.sentinel.selectors, undefined, arrival));
    }
    if (!call || !plan.options.beforeGuards) return true;
    const admission = call.overHttp ? admit(call) : admitWithDeadline(call);
    call.caller.forgetOrigin();
    return admission;
  }
}

/** The last guard of a decorated or `@Sse()` route: decides its call once all the others have passed it. */
export const LAST_GUARD: CanActivate = {
  canActivate(context) {
    const call = InboundCall.of(context);
    return call && !call.clientHasLeft ? admit(call) : true;
  },
};

function admit(call: InboundCall): boolean | Promise<boolean> {
  call.decide();
  if (!call.waiting) return verdict(call.rejection());
  return firstValueFrom(call.turn()).then(() => verdict(call.rejection()));
}

/** A rejected promise, since a throw costs several times as much as the decision. */
function verdict(rejection: Error | undefined): boolean | Promise<boolean> {
  return rejection === undefined || Promise.reject(rejection);
}

async function admitWithDeadline(call: InboundCall): Promise<boolean> {
  await admit(call);
  const { clock } = call.runtime.sentinel;
  const giveUp = (): void => {
    waiting.unsubscribe();
    call.release('ignored');
  };
  const deadline = clock.schedule(clock.now() + GUARDS_DEADLINE_MS, giveUp, { background: true });
  const waiting = (call.untilIntercepted = new Subscription(() => deadline.cancel()));
  waiting.add(call.arrival.transport.watch(call.args, giveUp));
  return true;
}

/** No auth guard has run yet, so a selector may find nothing, or fail. */
function sheddingOptions(
  { sentinel }: Runtime,
  { options: { cost, prioritized } }: MethodPlan,
  arrival: Arrival,
): { cost: number | undefined; prioritized: boolean } {
  return {
    cost: typeof cost === 'number' ? cost : undefined,
    prioritized:
      typeof prioritized === 'boolean'
        ? prioritized
        : isYes(prioritized && sentinel.selectors.peek(prioritized, arrival)),
  };
}
