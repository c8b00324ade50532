import { AsyncLocalStorage } from 'node:async_hooks';
import type { ExecutionContext } from '@nestjs/common';
import { keyText, type KeyReader, type Selector } from '../../core/index.js';
import type { Selectors } from '../selectors.js';
import type { Transport } from '../transports/transport.js';
import type { InboundCall } from './inbound-call.js';

/** How a call reached the application. */
export interface Arrival {
  readonly executionContext: ExecutionContext;
  readonly transport: Transport;
}

// One for the process, since before Node 24 each storage in use slows every await. It keeps nothing between
// calls, and an application ignores the callers of another.
const storage = new AsyncLocalStorage<Caller>();

/** Who is calling, and through which resource: what follows a call into providers. */
export class Caller implements KeyReader {
  /** The entry point's call, on its way from the interceptor to the wrapper. */
  handedOver: InboundCall | undefined = undefined;

  constructor(
    private readonly selectors: Selectors,
    readonly context: string | undefined,
    readonly arrival?: Arrival,
    private knownOrigin?: string,
  ) {}

  static current(): Caller | undefined {
    return storage.getStore();
  }

  /** The caller of an inner resource. With none above it, the context starts there. */
  static of(selectors: Selectors, resource: string): Caller {
    const current = storage.getStore();
    if (current?.selectors !== selectors) return new Caller(selectors, resource);
    return current.context === undefined ? current.with(resource) : current;
  }

  /** Read when first needed, and again until there is one, so that it sees what the auth guards add. */
  get origin(): string | undefined {
    const { origin } = this.selectors;
    if (this.knownOrigin === undefined && origin !== undefined && this.arrival) {
      this.knownOrigin = keyText(this.read(origin)) || undefined;
    }
    return this.knownOrigin;
  }

  /** For an origin that was read before the auth guards, which may give another. */
  forgetOrigin(): void {
    this.knownOrigin = undefined;
  }

  read(selector: Selector): unknown {
    return this.selectors.read(selector, this.arrival);
  }

  with(context: string | undefined, origin = this.knownOrigin): Caller {
    return new Caller(this.selectors, context, this.arrival, origin);
  }

  /** Makes this the caller of all that `work` goes on to do. */
  run<Result>(work: () => Result): Result {
    return storage.run(this, work);
  }
}
