import type { ModulesContainer } from '@nestjs/core';
import type { InstanceWrapper } from '@nestjs/core/injector/instance-wrapper.js';
import type { Module } from '@nestjs/core/injector/module.js';
import { siteOf, type Method } from '../calls/method-wrapper.js';
import { RUNTIME, type RuntimeRef } from '../runtime-ref.js';
import { classDeclarationOf } from './declarations.js';
import { isEntryPoint, methodsOf, type Class, type ClassMethod } from './methods.js';

/** A controller or provider that has entry points, field resolvers or decorated methods. */
export interface Host {
  readonly module: Module;
  readonly wrapper: InstanceWrapper<unknown>;
  readonly methods: readonly ClassMethod[];
}

export function findHosts(modules: ModulesContainer): Host[] {
  return [...wrappersIn(modules)].flatMap(([module, wrapper]) => {
    const type = classOf(wrapper);
    const isController = module.controllers.get(wrapper.token) === wrapper;
    const methods = type ? methodsOf(type).filter((method) => concernsUs(method, isController)) : [];
    if (type && classDeclarationOf(type) && !methods.some(isEntryPoint)) {
      throw new TypeError(
        `@SentinelResource on ${type.name} does nothing, as the class has no entry point. Put it on its methods`,
      );
    }
    return methods.length > 0 ? [{ module, wrapper, methods }] : [];
  });
}

/** Nest injects properties only into the instances that it constructs. This reaches values and what factories make. */
export function stampInstances(modules: ModulesContainer, ref: RuntimeRef): void {
  const stamp = (instance: unknown): unknown => {
    const type = classOfInstance(instance);
    if (type && methodsOf(type).some(isDecorated)) Reflect.set(instance as object, RUNTIME, ref);
    return instance;
  };
  for (const [, wrapper] of wrappersIn(modules)) {
    if (!wrapper.isNotMetatype) continue;
    stamp(wrapper.instance);
    for (const transient of wrapper.getStaticTransientInstances()) stamp(transient?.instance);
    if (wrapper.isFactory && (wrapper.isTransient || !wrapper.isDependencyTreeStatic())) {
      const factory = wrapper.metatype as Method;
      wrapper.metatype = async (...args: unknown[]) => stamp(await factory(...args));
    }
  }
}

export function* wrappersIn(modules: ModulesContainer): Generator<[Module, InstanceWrapper<unknown>]> {
  for (const module of modules.values()) {
    for (const group of [module.controllers, module.providers, module.injectables]) {
      for (const wrapper of group.values()) if (!wrapper.isAlias) yield [module, wrapper];
    }
  }
}

function concernsUs(method: ClassMethod, isController: boolean): boolean {
  if (method.role === 'route' && !isController) return isDecorated(method);
  return isEntryPoint(method) || method.role === 'field' || isDecorated(method);
}

function isDecorated({ owner, key }: ClassMethod): boolean {
  return siteOf(owner, key)?.declaration !== undefined;
}

/** Until a factory has run, its token is the best guess at what it makes. */
function classOf({ instance, token, isFactory }: InstanceWrapper<unknown>): Class | undefined {
  return classOfInstance(instance) ?? (isFactory && typeof token === 'function' ? token : undefined);
}

/** Asks only the prototype, as a provider may be a proxy that answers or throws on any property. */
function classOfInstance(instance: unknown): Class | undefined {
  if (typeof instance !== 'object' || instance === null) return undefined;
  return Reflect.getPrototypeOf(instance)?.constructor;
}
