import { readPath, type Selector, type SelectorFunction } from '../core/index.js';
import { quote } from '../core/rules/problems.js';
import { addressKey } from './address-key.js';
import type { Arrival } from './calls/caller.js';
import type { SentinelModuleOptions } from './options.js';
import type { HttpRequest } from './transports/http.js';

type Reader = (arrival: Arrival | undefined) => unknown;

/** Live rules can bring new paths without end. */
const MOST_READERS = 10_000;

/** Reads selectors from requests. */
export class Selectors {
  readonly origin: Selector | undefined;
  private readonly named: ReadonlyMap<string, SelectorFunction>;
  private readonly readers = new Map<Selector, Reader>();
  private readonly failed = new Set<Selector>();
  private warnedOfProxy = false;

  constructor(
    { origin, selectors = {} }: SentinelModuleOptions,
    private readonly warn: (message: string) => void,
  ) {
    this.origin = origin;
    this.named = new Map(Object.entries(selectors));
  }

  /** A selector that throws has no value, so a request that lacks something gets neither a 500 nor a free pass. */
  read(selector: Selector, arrival: Arrival | undefined): unknown {
    try {
      return this.readerFor(selector)(arrival);
    } catch (error) {
      if (!this.failed.has(selector)) {
        this.failed.add(selector);
        this.warn(
          `The selector ${quote(selector)} threw ${quote(String(error))}. Such calls have no value for it.`,
        );
      }
      return undefined;
    }
  }

  /** Reads a selector before the auth guards have run, when it is no surprise that it throws. */
  peek(selector: Selector, arrival: Arrival): unknown {
    try {
      return this.readerFor(selector)(arrival);
    } catch {
      return undefined;
    }
  }

  private readerFor(selector: Selector): Reader {
    let reader = this.readers.get(selector);
    if (reader === undefined) {
      if (this.readers.size >= MOST_READERS) this.readers.clear();
      this.readers.set(selector, (reader = this.compile(selector)));
    }
    return reader;
  }

  private compile(selector: Selector): Reader {
    const select = typeof selector === 'string' ? (this.named.get(selector) ?? selector) : selector;
    if (typeof select === 'function')
      return (arrival) => noPromise(select(requestOf(arrival), arrival?.executionContext));
    if (select === 'ip') return (arrival) => arrival && this.ipOf(arrival);
    const path = (select.startsWith('headers.') ? select.toLowerCase() : select).split('.');
    return (arrival) => readPath(requestOf(arrival), path);
  }

  private ipOf(arrival: Arrival): string | undefined {
    const address = arrival.transport.address(arrival.executionContext.getArgs());
    if (!this.warnedOfProxy) this.warnOfUntrustedProxy(requestOf(arrival) as Partial<HttpRequest>, address);
    return addressKey(address);
  }

  private warnOfUntrustedProxy(request: Partial<HttpRequest>, address = ''): void {
    const { headers } = request;
    const forwarded = headers && (headers['x-forwarded-for'] || headers.forwarded || headers['x-real-ip']);
    if (!forwarded || address !== request.socket?.remoteAddress || String(forwarded).includes(address))
      return;
    this.warnedOfProxy = true;
    this.warn(
      'A request has a header such as x-forwarded-for, but the app trusts no proxy, so "ip" is the address of the ' +
        "connection. Behind a proxy all clients share it: set Express's 'trust proxy' or Fastify's trustProxy.",
    );
  }
}

function requestOf(arrival: Arrival | undefined): unknown {
  return arrival?.transport.request(arrival.executionContext.getArgs());
}

function noPromise(value: unknown): unknown {
  if (!(value instanceof Promise)) return value;
  // Nobody awaits it, so its rejection would end the process.
  value.catch(() => {});
  throw new TypeError('A selector must give its value at once, not a promise');
}
