import { siteOf, wrapMethod, type Method } from '../calls/method-wrapper.js';
import { isEntryPoint, methodsOf, type Class } from '../planning/methods.js';
import { injectRuntime } from '../runtime-ref.js';
import type { Declaration, SentinelResourceOptions } from './resource-options.js';

export const CLASS_DECLARATION = Symbol('sentinel:resource');

/** Makes a method a resource, or each entry point of a controller, resolver or gateway. */
export function SentinelResource(options?: SentinelResourceOptions): ClassDecorator & MethodDecorator;
export function SentinelResource(
  name: string | undefined,
  options?: SentinelResourceOptions,
): ClassDecorator & MethodDecorator;
export function SentinelResource(
  first?: string | SentinelResourceOptions,
  second: SentinelResourceOptions = {},
): ClassDecorator & MethodDecorator {
  const declaration: Declaration =
    typeof first === 'object' ? { name: undefined, options: first } : { name: first, options: second };

  return (target: object, key?: string | symbol, descriptor?: PropertyDescriptor): void => {
    if (key === undefined) declareClass(target as Class, declaration);
    else declareMethod(target, key, descriptor, declaration);
  };
}

function declareClass(type: Class, declaration: Declaration): void {
  if (Reflect.hasOwnMetadata(CLASS_DECLARATION, type)) throw misuse(type.name, 'is there twice');
  Reflect.defineMetadata(CLASS_DECLARATION, declaration, type);
  // The boot would be too late for a class that a factory makes.
  for (const { owner, key } of methodsOf(type).filter(isEntryPoint)) wrapMethod(owner, key).decorated = true;
  injectRuntime(type.prototype);
}

function declareMethod(
  owner: object,
  key: string | symbol,
  descriptor: TypedPropertyDescriptor<Method> | undefined,
  declaration: Declaration,
): void {
  const isStatic = typeof owner === 'function';
  const place = `${(isStatic ? owner : owner.constructor).name}.${String(key)}`;
  if (isStatic || typeof key !== 'string' || typeof descriptor?.value !== 'function') {
    throw misuse(place, 'needs an instance method with a name');
  }
  if (siteOf(owner, key)?.declaration) throw misuse(place, 'is there twice');

  const site = wrapMethod(owner, key, descriptor);
  site.declaration = declaration;
  site.decorated = true;
  injectRuntime(owner);
}

function misuse(place: string, problem: string): TypeError {
  return new TypeError(`@SentinelResource on ${place} ${problem}`);
}
