import type { ExecutionContext } from '@nestjs/common';
import { RESPONSE_PASSTHROUGH_METADATA, ROUTE_ARGS_METADATA } from '@nestjs/common/constants.js';
import { RouteParamtypes } from '@nestjs/common/enums/route-paramtypes.enum.js';
import type { Site } from '../calls/method-wrapper.js';
import { functionOf, type ClassMethod } from './methods.js';

/** What a parameter's decorator says. */
export interface Parameter {
  readonly index: number;
  /** One of the transport's codes. Not a number for a custom decorator, which has a `factory`. */
  readonly type: number;
  readonly data: unknown;
  readonly factory?: (data: unknown, context: ExecutionContext) => unknown;
}

type Recorded = Record<string, Omit<Parameter, 'type'> & { readonly hidden?: true }>;

export function parametersOf(method: ClassMethod): Parameter[] {
  return recordedFor(method).map(([key, parameter]) => ({ ...parameter, type: Number(key.split(':')[0]) }));
}

/** Where a route takes `@Res()` or `@Next()`, if by doing so it must send the reply itself. */
export function responseIndexOf(method: ClassMethod): number | undefined {
  if (method.role !== 'route') return undefined;
  if (Reflect.getMetadata(RESPONSE_PASSTHROUGH_METADATA, method.type, method.key)) return undefined;
  const answering: number[] = [RouteParamtypes.RESPONSE, RouteParamtypes.NEXT];
  const indexes = parametersOf(method).flatMap(({ type, index }) => (answering.includes(type) ? index : []));
  return indexes.length > 0 ? Math.min(...indexes) : undefined;
}

/**
 * Adds a hidden last `@Req()` to a route, which the wrapper takes off again. It is how the call that the guard
 * opened reaches the wrapper with no interceptor and no async storage. Pipes never see it.
 */
export function addRequestParameter(method: ClassMethod, site: Site): void {
  const { owner, key } = method;
  const recorded = recordedFor(method);
  const ownCount = Math.max(0, ...recorded.map(([, { index }]) => index + 1));
  const declared = Reflect.getMetadata('design:paramtypes', owner, key) as unknown[] | undefined;
  const index = site.request?.index ?? Math.max(ownCount, declared?.length ?? 0, functionOf(method).length);
  const hidden = { [`${RouteParamtypes.REQUEST}:${index}`]: { index, pipes: [], hidden: true } };

  site.request = { index, ownCount };
  Reflect.defineMetadata(
    ROUTE_ARGS_METADATA,
    { ...Object.fromEntries(recorded), ...hidden },
    owner.constructor,
    key,
  );
}

function recordedFor({ owner, key }: ClassMethod): [string, Recorded[string]][] {
  const recorded = Reflect.getMetadata(ROUTE_ARGS_METADATA, owner.constructor, key) as Recorded | undefined;
  return Object.entries(recorded ?? {}).filter(([, { hidden }]) => !hidden);
}
