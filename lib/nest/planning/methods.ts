import { PATH_METADATA } from '@nestjs/common/constants.js';
import { MetadataScanner } from '@nestjs/core';
import type { Method } from '../calls/method-wrapper.js';

export interface Class {
  readonly name: string;
  readonly prototype: object;
}

/** Who calls a method. A `field` resolver and a `job` are called by a framework, but no request starts at them. */
export type Role = 'route' | 'graphql' | 'ws' | 'rpc' | 'field' | 'job' | 'provider';

/** A method as one class has it. */
export interface ClassMethod {
  readonly type: Class;
  /** The prototype that declares it. */
  readonly owner: object;
  readonly key: string;
  readonly role: Role;
}

// The transports' metadata keys are spelt out, so that an application needs only the packages it uses.
const WS_MESSAGE = 'websockets:message_mapping';
const RPC_HANDLER = 'microservices:handler_type';
const RPC_EVENT = 2;
const RESOLVER_TYPE = 'graphql:resolver_type';
const RESOLVER_OF_TYPE = 'graphql:resolver_type_reference';
const FIELD_RESOLVERS = ['graphql:resolve_property', 'graphql:resolve_reference'];
const ROOT_TYPES: readonly unknown[] = ['Query', 'Mutation', 'Subscription'];
const SCHEDULED = 'SCHEDULER_TYPE';

export function methodsOf(type: Class): ClassMethod[] {
  return new MetadataScanner().getAllMethodNames(type.prototype).flatMap((key) => methodOf(type, key) ?? []);
}

export function methodOf(type: Class, key: string): ClassMethod | undefined {
  let owner: object | null = type.prototype;
  while (owner && !Object.hasOwn(owner, key)) owner = Reflect.getPrototypeOf(owner);
  return owner ? { type, owner, key, role: roleOf(type, functionOf({ owner, key })) } : undefined;
}

export function functionOf({ owner, key }: Pick<ClassMethod, 'owner' | 'key'>): Method {
  return Reflect.get(owner, key) as Method;
}

export function isEntryPoint({ role }: Pick<ClassMethod, 'role'>): boolean {
  return role === 'route' || role === 'graphql' || role === 'ws' || role === 'rpc';
}

export function handlesEvents(method: ClassMethod): boolean {
  return Reflect.getMetadata(RPC_HANDLER, functionOf(method)) === RPC_EVENT;
}

export function isSubscription(method: ClassMethod): boolean {
  return Reflect.getMetadata(RESOLVER_TYPE, functionOf(method)) === 'Subscription';
}

function roleOf(type: Class, method: Method): Role {
  const has = (key: string): boolean => Reflect.hasMetadata(key, method);
  const resolver = has(RESOLVER_TYPE) ? method : type;
  const resolvesRoot =
    ROOT_TYPES.includes(Reflect.getMetadata(RESOLVER_TYPE, resolver)) &&
    !Reflect.getMetadata(RESOLVER_OF_TYPE, resolver);

  if (has(WS_MESSAGE)) return 'ws';
  if (has(RPC_HANDLER)) return 'rpc';
  if (resolvesRoot) return 'graphql';
  if (FIELD_RESOLVERS.some(has)) return 'field';
  if (has(PATH_METADATA)) return 'route';
  return has(SCHEDULED) ? 'job' : 'provider';
}
