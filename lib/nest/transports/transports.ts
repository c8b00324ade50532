import type { ArgumentsHost } from '@nestjs/common';
import type { Role } from '../planning/methods.js';
import { graphql } from './graphql.js';
import type { HttpResponse, HttpTransport } from './http.js';
import { HttpBlockException } from './refusals.js';
import { loadRpc } from './rpc.js';
import type { Transport } from './transport.js';
import { loadWs } from './ws.js';

/** For a context type that some other library has brought. Its first two arguments are usually these. */
const unknown: Transport = {
  request: ([data, context]) => ({ data, context }),
  address: () => undefined,
  argument: () => undefined,
  defaultArguments: (args) => args,
  watch: () => undefined,
  toError: (block) => HttpBlockException.from(block),
};

/** The transports of one application. */
export class Transports {
  private readonly others = new Map<string, Transport>([['graphql', graphql]]);

  constructor(readonly http: HttpTransport) {}

  of(host: ArgumentsHost, role?: Role): Transport {
    const type = host.getType();
    if (type !== 'http') return this.others.get(type) ?? unknown;
    // `http` is also the type of any context whose library has named none.
    return role === 'route' || isResponse(host.getArgByIndex(1)) ? this.http : unknown;
  }

  /** Loads a transport's package only for an application that has such entry points. */
  async load(roles: ReadonlySet<Role>): Promise<void> {
    if (roles.has('ws')) this.others.set('ws', await loadWs());
    if (roles.has('rpc')) this.others.set('rpc', await loadRpc());
  }
}

function isResponse(value: unknown): boolean {
  return typeof (value as Partial<HttpResponse> | null | undefined)?.getHeader === 'function';
}
