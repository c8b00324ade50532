import type { ModuleRef } from '@nestjs/core';
import { siteBehind, siteOf, type Site } from '../calls/method-wrapper.js';
import { checkDeclaration, type Declaration, type Shape } from '../decorators/resource-options.js';
import type { NestSentinel } from '../nest-sentinel.js';
import { isSelector } from '../options.js';
import { DecoratorRules } from '../rules/decorator-rules.js';
import { declarationFor } from './declarations.js';
import { HandlerRef } from './handlers.js';
import type { MethodPlan } from './method-plan.js';
import {
  functionOf,
  handlesEvents,
  isEntryPoint,
  isSubscription,
  methodOf,
  type Class,
  type ClassMethod,
} from './methods.js';
import { parametersOf, responseIndexOf } from './parameters.js';
import { spellingsOf, type RouteNames } from './route-names.js';
import { declaredShape } from './shape.js';

const UNDECORATED: Declaration = { name: undefined, options: {} };

/** One application's method plans. What the boot could not see, such as a lazy module, is planned at its first call. */
export class Plans {
  /** By class, then by site or handler. Null stands for a method that is skipped. */
  private readonly known = new Map<Class, Map<object, MethodPlan | null>>();
  private rules = new DecoratorRules();

  constructor(
    private readonly sentinel: NestSentinel,
    private readonly routeNames: RouteNames,
    private readonly moduleRef: ModuleRef,
  ) {}

  /** Plans these methods, in place of all that were planned before, and loads their rules. */
  replace(methods: readonly ClassMethod[]): void {
    this.known.clear();
    this.rules = new DecoratorRules();
    for (const method of methods) {
      const plan = this.plan(method);
      this.plansOf(method.type).set(functionOf(method), plan);
      if (plan?.site) this.plansOf(method.type).set(plan.site, plan);
    }
    this.rules.loadInto(this.sentinel);
  }

  ofHandler(type: Class, handler: { readonly name: string }): MethodPlan | null {
    const plan = this.known.get(type)?.get(handler);
    if (plan !== undefined) return plan;

    // Another library may have put its own function in the method's place, or brought a transport of its own.
    const site = siteBehind(handler);
    const method = methodOf(type, handler.name);
    const late = site ? this.ofSite(type, site) : method ? this.planLate(method) : null;
    this.plansOf(type).set(handler, late);
    return late;
  }

  ofSite(type: Class, site: Site): MethodPlan | null {
    const plan = this.known.get(type)?.get(site);
    if (plan !== undefined) return plan;

    const { owner, key } = site;
    const method = methodOf(type, key);
    // An overridden method, reached through `super`, belongs to the class that declares it.
    const late = this.planLate(method?.owner === owner ? method : methodOf(owner.constructor, key)!);
    this.plansOf(type).set(site, late);
    return late;
  }

  private plansOf(type: Class): Map<object, MethodPlan | null> {
    const plans = this.known.get(type) ?? new Map<object, MethodPlan | null>();
    this.known.set(type, plans);
    return plans;
  }

  private planLate(method: ClassMethod): MethodPlan | null {
    const plan = this.plan(method);
    if (plan?.decorated) this.rules.loadInto(this.sentinel);
    return plan;
  }

  private plan(method: ClassMethod): MethodPlan | null {
    const declaration = declarationFor(method);
    if (declaration === 'skip' || (!declaration && method.role === 'field')) return null;
    const place = `${method.type.name}.${method.key}`;
    if (declaration) checkDeclaration(declaration, place);

    const { sentinel } = this;
    const { name, options } = declaration ?? UNDECORATED;
    const site = siteOf(method.owner, method.key);
    const isResource = declaration !== undefined || sentinel.options.protect !== 'decorated';
    const names = isResource ? this.namesOf(method, name, place) : [];
    const resources = names.flatMap(([template, each]) =>
      spellingsOf(template).map((spelling) => [spelling, sentinel.resource(each)] as const),
    );
    const handler = (option: 'blockHandler' | 'fallback'): HandlerRef | undefined =>
      options[option] === undefined
        ? undefined
        : new HandlerRef(options[option], `${option} of ${place}`, this.moduleRef);

    const plan: MethodPlan = {
      place,
      role: method.role,
      site,
      decorated: declaration !== undefined,
      resource: resources[0]?.[1],
      resourcesByTemplate: names.length > 1 ? new Map(resources) : undefined,
      options,
      blockHandler: handler('blockHandler'),
      fallback: handler('fallback'),
      shape: shapeOf(method, site?.isAsync ? 'promise' : (options.returns ?? declaredShape(method))),
      parameters: parametersOf(method),
      responseIndex: responseIndexOf(method),
      handlesEvents: handlesEvents(method),
      isSubscription: isSubscription(method),
    };
    for (const [, each] of names) sentinel.callerDemand.addResource(each, isEntryPoint(plan));
    if (declaration) {
      if (!isEntryPoint(plan)) this.admitInnerMethod(plan);
      for (const [, each] of names) this.rules.add(each, options, place);
    }
    return plan;
  }

  private namesOf(method: ClassMethod, name: string | undefined, place: string): [string, string][] {
    const routes = name === undefined && method.role === 'route' ? [...this.routeNames.of(method)] : [];
    return routes.length > 0 ? routes : [['', name?.trim() ?? place]];
  }

  private admitInnerMethod({ place, role, shape, options, resource }: MethodPlan): void {
    const refuse = (problem: string): never => {
      throw new TypeError(`@SentinelResource on ${place} ${problem}`);
    };
    if (options.beforeGuards) refuse('has beforeGuards, which only an entry point can have');
    if (role === 'provider' && shape === undefined) {
      refuse(
        'cannot tell what the method returns. Make it async, declare a return type that is a class or a primitive ' +
          "(and import that without `type`), or add returns: 'promise', 'observable' or 'value'",
      );
    }
    if (shape === 'value') {
      if (options.prioritized) refuse('has prioritized, but a method that returns a plain value cannot wait');
      this.sentinel.synchronous.set(resource!.name, place);
    }
    if ([options.cost, options.prioritized].some(isSelector)) this.sentinel.callerDemand.addInnerSelector();
  }
}

/** GraphQL and the scheduler await whatever they get, so their methods can wait whatever they return. */
function shapeOf({ role }: ClassMethod, shape: Shape | undefined): Shape | undefined {
  return shape === 'value' && (role === 'field' || role === 'job') ? undefined : shape;
}
