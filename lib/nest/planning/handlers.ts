import type { ModuleRef } from '@nestjs/core';
import { quote } from '../../core/rules/problems.js';
import type { Method } from '../calls/method-wrapper.js';
import type { Handler } from '../decorators/resource-options.js';

/** A `blockHandler` or `fallback`, whichever way it was written. */
export class HandlerRef {
  private provider: object | undefined = undefined;

  constructor(
    private readonly handler: Handler,
    /** For messages: `blockHandler of Class.method`. */
    private readonly place: string,
    private readonly moduleRef: ModuleRef,
  ) {}

  /** The function to call on behalf of `instance`. Throws if there is none. */
  on(instance: object): Method {
    const { handler } = this;
    if (typeof handler === 'function') return (handler as Method).bind(instance);
    const [host, name] =
      typeof handler === 'string' ? [instance, handler] : [this.providerOf(handler[0]), handler[1]];
    const method: unknown = Reflect.get(host, name);
    if (typeof method === 'function') return (method as Method).bind(host);
    throw new TypeError(`The ${this.place}, ${quote(name)}, is not a method of ${host.constructor.name}`);
  }

  private providerOf(token: Extract<Handler, readonly unknown[]>[0]): object {
    try {
      return (this.provider ??= this.moduleRef.get<object>(token, { strict: false }));
    } catch (cause) {
      throw new TypeError(`The ${this.place} names ${token.name}, which is not a singleton provider`, {
        cause,
      });
    }
  }
}
