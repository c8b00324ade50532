import type { ArgumentsHost } from '@nestjs/common';
import type { Role } from '../planning/methods.js';
import { graphql } from './graphql.js';
import type { HttpTransport } from './http.js';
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

  of(host: ArgumentsHost): Transport {
    const type = host.getType();
    return type === 'http' ? this.http : (this.others.get(type) ?? unknown);
  }

  /** Loads a transport's package only for an application that has such entry points. */
  async load(roles: ReadonlySet<Role>): Promise<void> {
    if (roles.has('ws')) this.others.set('ws', await loadWs());
    if (roles.has('rpc')) this.others.set('rpc', await loadRpc());
  }
}
