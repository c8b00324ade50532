import type { Declaration } from '../decorators/resource-options.js';
import { isAsync } from '../planning/shape.js';
import { RUNTIME, RuntimeRef, warnOfMissingModule, type Bound } from '../runtime-ref.js';
import { InboundCall } from './inbound-call.js';
import { callInnerMethod, Invocation } from './invocation.js';

export type Method = (this: unknown, ...args: unknown[]) => unknown;

/** A wrapped method where its class declares it. It holds nothing of any application. */
export interface Site {
  readonly owner: object;
  readonly key: string;
  readonly isAsync: boolean;
  /** The outermost wrapper. If another decorator has wrapped an entry point's, the boot adds one outside that. */
  wrapper: Method;
  /** By a decorator of its own or of a class. */
  decorated: boolean;
  /** What its own decorator says. */
  declaration: Declaration | undefined;
  /** Where a route gets its hidden request, and how many arguments Nest would pass without it. */
  request: { readonly index: number; readonly ownCount: number } | undefined;
}

const SITE = Symbol('sentinel:site');

export function siteOf(owner: object, key: string): Site | undefined {
  return Reflect.getOwnMetadata(SITE, owner, key) as Site | undefined;
}

/** The site of a wrapper, or of a function that has copied a wrapper's metadata. */
export function siteBehind(handler: object): Site | undefined {
  return Reflect.getMetadata(SITE, handler) as Site | undefined;
}

/** Puts the wrapper around a method, unless it is there. A decorator passes the descriptor that it was given. */
export function wrapMethod(owner: object, key: string, descriptor?: TypedPropertyDescriptor<Method>): Site {
  const method = descriptor?.value ?? (Reflect.get(owner, key) as Method);
  const known = siteOf(owner, key);
  if (known?.wrapper === method) return known;

  const site = known ?? {
    owner,
    key,
    isAsync: isAsync(method),
    wrapper: method,
    decorated: false,
    declaration: undefined,
    request: undefined,
  };
  site.wrapper = wrapperFor(site, method);
  Reflect.defineMetadata(SITE, site, owner, key);
  Reflect.defineMetadata(SITE, site, site.wrapper);
  if (descriptor) descriptor.value = site.wrapper;
  else Object.defineProperty(owner, key, { value: site.wrapper });
  return site;
}

function wrapperFor(site: Site, method: Method): Method {
  function wrapper(this: unknown, ...args: unknown[]): unknown {
    const instance = this as Bound;

    const inbound = InboundCall.claim(site, args);
    if (inbound) return new Invocation(inbound, instance, method, args).start();

    // Nest may have bound any of a method's wrappers, but other code always comes through the outermost.
    if (site.wrapper !== wrapper || !site.decorated) return method.apply(this, args);
    const ref = instance?.[RUNTIME];
    if (ref === undefined) warnOfMissingModule(instance, site.key);
    const runtime = site.declaration && RuntimeRef.open(ref);
    const plan = runtime?.plans.ofSite(instance.constructor, site);
    return plan ? callInnerMethod(runtime!, plan, instance, method, args) : method.apply(this, args);
  }
  return disguisedAs(method, wrapper);
}

/** Gives the wrapper the method's name, length, properties and metadata. */
function disguisedAs(method: Method, wrapper: Method): Method {
  for (const key of Reflect.getMetadataKeys(method)) {
    Reflect.defineMetadata(key, Reflect.getMetadata(key, method), wrapper);
  }
  return Object.defineProperties(Object.assign(wrapper, method), {
    name: { value: method.name },
    length: { value: method.length },
  });
}
