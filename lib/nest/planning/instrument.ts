import {
  EXCEPTION_FILTERS_METADATA,
  GUARDS_METADATA,
  INTERCEPTORS_METADATA,
  SSE_METADATA,
} from '@nestjs/common/constants.js';
import { wrapMethod } from '../calls/method-wrapper.js';
import { LAST_GUARD, SentinelGuard } from '../enhancers/sentinel.guard.js';
import { SentinelInterceptor } from '../enhancers/sentinel.interceptor.js';
import { FIELD_MIDDLEWARE, followRootField } from '../transports/graphql.js';
import { WS_REFUSAL_FILTER } from '../transports/ws.js';
import { declarationFor } from './declarations.js';
import { functionOf, isEntryPoint, type ClassMethod } from './methods.js';
import { addRequestParameter } from './parameters.js';

/**
 * Readies a method before Nest binds it. What this leaves on a class belongs to no application, does nothing
 * in one without the module, and is the same however often it is done.
 */
export function instrument(method: ClassMethod, protectAll: boolean): void {
  const declaration = declarationFor(method);
  const { type, role } = method;
  const isResource = declaration !== 'skip' && (protectAll || declaration !== undefined);

  if (isResource && isEntryPoint(method)) {
    // Only a wrapper can see when the work ends: a promise runs on after a time-out or a disconnect.
    const site = wrapMethod(method.owner, method.key);
    if (role === 'route') addRequestParameter(method, site);
  }

  const handler = functionOf(method);
  // Global enhancers reach neither gateways on Nest 11, nor a hybrid app's listeners without `inheritAppConfig`.
  // A method that is no resource needs them too, to report the refusal of a provider that it calls.
  if (role === 'ws' || role === 'rpc') {
    bind(GUARDS_METADATA, type, SentinelGuard, 'first');
    bind(INTERCEPTORS_METADATA, handler, SentinelInterceptor, 'first');
  }
  if (role === 'ws') bind(EXCEPTION_FILTERS_METADATA, type, WS_REFUSAL_FILTER, 'first');
  if (!isResource) return;
  if (role === 'graphql' && !protectAll) bind(INTERCEPTORS_METADATA, handler, SentinelInterceptor, 'first');
  if (role === 'field') bind(FIELD_MIDDLEWARE, handler, followRootField, 'first');
  // An event stream's 200 is sent as soon as the guards have passed it. And of all places a guard refuses cheapest.
  if (role === 'route' && (declaration || Reflect.getMetadata(SSE_METADATA, handler))) {
    bind(GUARDS_METADATA, handler, LAST_GUARD, 'last');
  }
}

function bind(key: string, target: object, enhancer: object, position: 'first' | 'last'): void {
  const bound = (Reflect.getMetadata(key, target) ?? []) as object[];
  const others = bound.filter((each) => each !== enhancer);
  Reflect.defineMetadata(key, position === 'first' ? [enhancer, ...others] : [...others, enhancer], target);
}
