import { HttpException, type ExecutionContext } from '@nestjs/common';
import { Subscription } from 'rxjs';
import {
  BlockException,
  NO_KEY,
  withoutStack,
  type Entry,
  type Outcome,
  type Refusal,
  type Resource,
} from '../../core/index.js';
import type { MethodPlan } from '../planning/method-plan.js';
import type { Parameter } from '../planning/parameters.js';
import type { Runtime } from '../runtime.js';
import { Call } from './call.js';
import { Caller, type Arrival } from './caller.js';
import type { Method, Site } from './method-wrapper.js';
import type { Departure } from './turn.js';

const CALL = Symbol('sentinel:call');
const CLIENT_CLOSED_REQUEST = 499;

interface Carrier {
  [CALL]?: InboundCall;
}

/** A call to an entry point. It keeps its slot until both the work has settled and the response has ended. */
export class InboundCall extends Call {
  /** Off HTTP: the interceptor that has taken the call, as a global and a bound one may both see it. */
  interceptor: object | undefined = undefined;
  /** Off HTTP: what watches over a call that was admitted before the guards, until an interceptor takes it. */
  untilIntercepted: Subscription | undefined = undefined;
  private claimed = false;
  /** It has been charged, and has given its slot back. */
  private paid = false;
  /** More than one if an interceptor tries again while an earlier attempt runs on. */
  private working = 0;
  private workOutcome: Outcome | undefined = undefined;
  private responseOutcome: Outcome | undefined = undefined;
  private watched = false;

  constructor(
    runtime: Runtime,
    plan: MethodPlan,
    resource: Resource,
    readonly arrival: Arrival,
  ) {
    super(runtime, plan, resource, new Caller(runtime.sentinel.selectors, resource.name, arrival));
    // Guards and interceptors each get a context of their own. On HTTP they share the request, elsewhere the arguments.
    ((this.overHttp ? this.args[0] : this.args) as Carrier)[CALL] = this;
  }

  /** The call that the guard has opened. */
  static of(context: ExecutionContext): InboundCall | undefined {
    const args = context.getArgs<[Carrier | null | undefined] & Carrier>();
    return args[CALL] ?? args[0]?.[CALL];
  }

  /** The call for which Nest is invoking a method, unless other code is. Takes a route's hidden request off `args`. */
  static claim(site: Site, args: unknown[]): InboundCall | undefined {
    const { request } = site;
    const call = request
      ? (args[request.index] as Carrier | undefined)?.[CALL]
      : Caller.current()?.handedOver;
    if (call === undefined || call.plan.site !== site) return undefined;
    // Setting `length` would call into the runtime.
    if (request) while (args.length > request.ownCount) args.pop();
    // Async storage also reaches the method's own calls to itself. Only one between attempts is an interceptor's retry.
    else if (call.claimed && (call.working > 0 || call.responseOutcome !== undefined)) return undefined;
    call.claimed = true;
    call.workResumed();
    return call;
  }

  override get inbound(): boolean {
    return true;
  }

  get args(): unknown[] {
    return this.arrival.executionContext.getArgs();
  }

  get overHttp(): boolean {
    return this.arrival.transport === this.runtime.transports.http;
  }

  /** Nothing would end the call of an HTTP client that has left, so only the wrapper may decide it. */
  get clientHasLeft(): boolean {
    return this.overHttp && this.runtime.transports.http.hasEnded(this.args);
  }

  /** The error for a refusal that no handler will answer. */
  rejection(): Error | undefined {
    const { refusal } = this;
    if (refusal === undefined || (this.refusalHandler && !this.plan.options.beforeGuards)) return undefined;
    return this.arrival.transport.toError(refusal, this.args);
  }

  override workPaused(): void {
    this.working--;
    // If the stream is subscribed to although its client has left, that happens within this turn of the event loop.
    if (this.responseOutcome !== undefined) setImmediate(() => this.exitIfOver());
  }

  override workResumed(): void {
    this.working++;
  }

  override workEnded(outcome: Outcome): void {
    if (this.workOutcome !== 'error') this.workOutcome = outcome;
    this.working--;
    this.exitIfOver();
    // The time that a client takes to read the reply is not the work's.
    if (this.plan.responseIndex === undefined) this.entry?.respond();
  }

  responseEnded(outcome: Outcome): void {
    // An error reply that overtakes the work is a time-out: the caller has stopped waiting.
    this.responseOutcome ??= this.working > 0 && outcome === 'ignored' ? 'cancelled' : outcome;
    this.exitIfOver();
  }

  /** Gives the slot back. Should the method be reached all the same, the call needs one again, at no cost. */
  release(outcome: Outcome): void {
    this.paid ||= this.entry?.running === true;
    this.entry?.exit(outcome);
    this.entry = undefined;
  }

  override async answer(handler: Method, error: unknown, args: readonly unknown[]): Promise<unknown> {
    try {
      const { responseIndex } = this.plan;
      if (responseIndex === undefined) return await handler(error, ...args);

      // Nest sends nothing for a route that takes the response, so a handler that does not use it is answered for.
      const { http } = this.runtime.transports;
      const takesResponse = handler.length > responseIndex + 1;
      if (!takesResponse) http.abortIfHalfSent(this.args);
      const result = await handler(error, ...args);
      if (!takesResponse || result !== undefined) await http.reply(this.args, result);
      return undefined;
    } catch (thrown) {
      throw this.outgoing(thrown);
    }
  }

  override outgoing(error: unknown): unknown {
    return error instanceof BlockException ? this.arrival.transport.toError(error, this.args) : error;
  }

  protected override decided(decision: Entry | Refusal): void {
    super.decided(decision);
    if (!this.overHttp) return;
    const { transports, sentinel } = this.runtime;
    if (sentinel.options.headers) transports.http.announce(this.args, sentinel.quotas(decision));
    if (!decision.admitted || this.watched) return;
    // Its turn will drop it. Released here, it would go on as if it had been admitted.
    if (!decision.running && this.clientHasLeft) return;
    this.watched = true;
    transports.http.watch(this.args, (outcome) => this.responseEnded(outcome));
  }

  protected override cost(): number | undefined {
    return this.paid ? 0 : super.cost();
  }

  /** The values that the parameters' decorators name, before any pipe. Leaving one out is no way around a limit. */
  protected override argumentsForRules(): readonly unknown[] {
    const { parameters } = this.plan;
    if (parameters.length === 0) return this.arrival.transport.defaultArguments(this.args);
    const values: unknown[] = [];
    for (const parameter of parameters) values[parameter.index] = this.rawValueOf(parameter) ?? NO_KEY;
    return values;
  }

  protected override departure(): Departure {
    if (this.plan.handlesEvents) return () => undefined;
    const gone = (): Error => new HttpException('Client Closed Request', CLIENT_CLOSED_REQUEST);
    const { transport } = this.arrival;
    return (leave) => {
      const waiting = new Subscription(transport.pause?.(this.args));
      waiting.add(transport.watch(this.args, () => leave(withoutStack(gone))));
      return waiting;
    };
  }

  private rawValueOf(parameter: Parameter): unknown {
    const { executionContext, transport } = this.arrival;
    try {
      const { factory, data } = parameter;
      return factory ? factory(data, executionContext) : transport.argument(parameter, this.args);
    } catch {
      // Nest reads the parameter again for the method, and reports the error then.
      return undefined;
    }
  }

  private exitIfOver(): void {
    const { workOutcome: work, responseOutcome: response } = this;
    if (this.working > 0 || response === undefined) return;
    // A route that was never reached says nothing about the work, even if a filter made a redirect of its 401.
    if (work === undefined) this.release(response === 'success' && this.watched ? 'ignored' : response);
    else if (work === 'cancelled') this.release(response === 'error' ? response : work);
    else this.release(work === 'success' ? response : work);
  }
}
