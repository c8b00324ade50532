import { siteOf } from '../calls/method-wrapper.js';
import { merged, type Declaration } from '../decorators/resource-options.js';
import { CLASS_DECLARATION } from '../decorators/sentinel-resource.decorator.js';
import { SKIP } from '../decorators/skip-sentinel.decorator.js';
import { functionOf, isEntryPoint, type Class, type ClassMethod } from './methods.js';

/** What the decorators say about a method. Those on the method win over those on its class. */
export function declarationFor(method: ClassMethod): Declaration | 'skip' | undefined {
  if (Reflect.hasMetadata(SKIP, functionOf(method))) return 'skip';
  const own = siteOf(method.owner, method.key)?.declaration;
  if (!own && isSkipped(method.type)) return 'skip';
  return merged(isEntryPoint(method) ? classDeclarationOf(method.type) : undefined, own);
}

export function classDeclarationOf(type: Class): Declaration | undefined {
  return Reflect.getMetadata(CLASS_DECLARATION, type) as Declaration | undefined;
}

/** The nearest class that has either decorator decides. */
function isSkipped(type: object | null): boolean {
  if (type === null) return false;
  if (Reflect.hasOwnMetadata(SKIP, type)) return true;
  return !Reflect.hasOwnMetadata(CLASS_DECLARATION, type) && isSkipped(Reflect.getPrototypeOf(type));
}
