import { types } from 'node:util';
import { Observable } from 'rxjs';
import type { Method } from '../calls/method-wrapper.js';
import type { Shape } from '../decorators/resource-options.js';
import type { ClassMethod } from './methods.js';

export function isAsync(method: Method): boolean {
  return types.isAsyncFunction(method) && !types.isGeneratorFunction(method);
}

/** What the declared return type says. The compiler records nothing useful for `void`, interfaces and unions. */
export function declaredShape({ owner, key }: ClassMethod): Shape | undefined {
  const type: unknown = Reflect.getOwnMetadata('design:returntype', owner, key);
  if (typeof type !== 'function' || type === Object || type === Function) return undefined;
  if (type === Observable || type.prototype instanceof Observable) return 'observable';
  return 'then' in Object(type.prototype) ? 'promise' : 'value';
}
