import { Pool, type Dispatcher } from 'undici';

export type Request = Pick<Dispatcher.DispatchOptions, 'path' | 'headers' | 'body'> & {
  readonly method?: Dispatcher.HttpMethod;
};

/** A load ends at whichever of `count` and `ms` it reaches first. */
export interface Load {
  readonly request: Request | ((index: number) => Request);
  readonly count?: number;
  /** Default 30 s. */
  readonly ms?: number;
  /** Any other status fails the load, so that no figure comes from the wrong work. */
  readonly expect?: readonly number[];
}

const LONGEST_MS = 30_000;

/** Sends HTTP requests to a port on this machine, over connections that it keeps alive. */
export class LoadGenerator {
  private readonly pool: Pool;

  constructor(
    port: number,
    private readonly connections = 32,
  ) {
    this.pool = new Pool(`http://127.0.0.1:${port}`, {
      connections,
      headersTimeout: LONGEST_MS,
      bodyTimeout: LONGEST_MS,
    });
  }

  /** A closed loop: each connection sends its next request when it has its reply. Resolves with how many were sent. */
  async run({ request, count = Infinity, ms = LONGEST_MS, expect = [200] }: Load): Promise<number> {
    const endsAt = performance.now() + ms;
    let sent = 0;
    const keepSending = async () => {
      while (sent < count && performance.now() < endsAt) {
        const next = typeof request === 'function' ? request(sent) : request;
        sent++;
        const status = await this.send(next);
        if (!expect.includes(status)) throw new Error(`${next.path} answered ${status}, not ${expect}`);
      }
    };
    await Promise.all(Array.from({ length: this.connections }, keepSending));
    return sent;
  }

  /** Resolves with the status once the whole reply has come. */
  send({ method = 'GET', path, headers, body }: Request): Promise<number> {
    return new Promise((resolve, reject) => {
      let status = 0;
      this.pool.dispatch(
        { method, path, headers, body },
        {
          onRequestStart: () => {},
          onResponseStart: (_, statusCode) => void (status = statusCode),
          onResponseEnd: () => resolve(status),
          onResponseError: (_, error) => reject(error),
        },
      );
    });
  }

  close(): Promise<void> {
    return this.pool.destroy();
  }
}
