import type { Abstract, Type } from '@nestjs/common';
import { z } from 'zod';
import type {
  AuthorityRule,
  BlockException,
  DegradeRule,
  ErrorClass,
  FlowRule,
  ParamFlowRule,
} from '../../core/index.js';
import { callable, checkOptions, flag, isSelector, notAsync, type RequestSelector } from '../options.js';

/* eslint-disable @typescript-eslint/no-explicit-any -- `this` and the arguments are those of the user's method */
/** A method of the same class, a function, or a method of a provider. It gets the error, then the call's arguments. */
export type Handler<Failure = any> =
  | string
  | ((this: any, error: Failure, ...args: any[]) => unknown)
  | readonly [provider: Type | Abstract<unknown>, method: string];
/* eslint-enable @typescript-eslint/no-explicit-any */

/** What a method returns. */
export type Shape = 'promise' | 'observable' | 'value';

type Own<Rule> = Omit<Rule, 'resource' | 'regex'> & { readonly resource?: string };
type OwnParamFlowRule = Omit<Own<ParamFlowRule>, 'key'> & { readonly key?: string | RequestSelector };

export interface SentinelResourceOptions {
  readonly flowRules?: readonly Own<FlowRule>[];
  readonly degradeRules?: readonly Own<DegradeRule>[];
  readonly paramFlowRules?: readonly OwnParamFlowRule[];
  readonly authorityRules?: readonly Own<AuthorityRule>[];
  /** Answers a refused call. */
  readonly blockHandler?: Handler<BlockException>;
  /** Answers a call that failed in a way that a breaker counts, and a refused one if there is no `blockHandler`. */
  readonly fallback?: Handler;
  /** Errors that breakers do not count and `fallback` does not get. */
  readonly exceptionsToIgnore?: readonly ErrorClass[];
  /** How many calls one call counts as: a number or a selector. Default 1. */
  readonly cost?: number | string | RequestSelector;
  /** The call may wait briefly for room, and is shed last: a flag or a selector. */
  readonly prioritized?: boolean | string | RequestSelector;
  /** Decide before any other guard, so that what they refuse is counted too. */
  readonly beforeGuards?: boolean;
  /** For a provider's method that is not `async` and whose return type does not say. */
  readonly returns?: Shape;
}

/** What one `@SentinelResource` says. */
export interface Declaration {
  readonly name: string | undefined;
  readonly options: SentinelResourceOptions;
}

/** The option that holds each kind of rule. */
export const RULE_OPTIONS = {
  flow: 'flowRules',
  degrade: 'degradeRules',
  paramFlow: 'paramFlowRules',
  authority: 'authorityRules',
} as const;

const rules = z.array(z.unknown(), 'must be a list of rules');
const handler = z.union(
  [z.string().min(1), callable, z.tuple([callable, z.string()])],
  "must be a method's name, a function or [Provider, 'method']",
);

const resourceOptions = z
  .strictObject(
    {
      flowRules: rules,
      degradeRules: rules,
      paramFlowRules: rules,
      authorityRules: rules,
      blockHandler: handler,
      fallback: handler,
      exceptionsToIgnore: z.array(callable, 'must be a list of classes'),
      cost: z
        .custom((cost) => isSelector(cost) || isCost(cost), 'must be a number of 0 or more, or a selector')
        .check(notAsync),
      prioritized: z
        .custom((each) => isSelector(each) || typeof each === 'boolean', 'must be true, false or a selector')
        .check(notAsync),
      beforeGuards: flag,
      returns: z.enum(['promise', 'observable', 'value'], "must be 'promise', 'observable' or 'value'"),
    },
    'must be an object',
  )
  .partial();

const resourceName = z.object({ name: z.string().trim().min(1, 'must not be empty').optional() });

export function isCost(value: unknown): value is number {
  return typeof value === 'number' && Number.isFinite(value) && value >= 0;
}

export function checkDeclaration({ name, options }: Declaration, place: string): void {
  checkOptions(resourceName, { name }, place);
  checkOptions(resourceOptions, options, place);
}

/** A method's options replace its class's one by one. With rules of its own it leaves the class's shared limit. */
export function merged(ofClass?: Declaration, ofMethod?: Declaration): Declaration | undefined {
  if (!ofClass || !ofMethod) return ofMethod ?? ofClass;
  const hasRules = Object.values(RULE_OPTIONS).some((option) => ofMethod.options[option] !== undefined);
  return {
    name: ofMethod.name ?? (hasRules ? undefined : ofClass.name),
    options: { ...ofClass.options, ...ofMethod.options },
  };
}
