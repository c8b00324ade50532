import { Pool, type Dispatcher } from 'undici';

export type Request = Pick<Dispatcher.DispatchOptions, 'path' | 'headers' | 'body'> & {
  readonly method?: Dispatcher.HttpMethod;
};

/** A load ends at whichever of `count` and `ms` it reaches first. */
export interface Bounds {
  readonly count?: number;
  /** Default 30 s. */
  readonly ms?: number;
}

export interface Load extends Bounds {
  readonly request: Request | ((index: number) => Request);
  /** Any other status fails the load, so that no figure comes from the wrong work. */
  readonly expect?: readonly number[];
}

const LONGEST_MS = 30_000;

/** Each of `callers` makes its next call when it has its reply. Resolves with the number of calls. */
export async function closedLoop(
  callers: number,
  { count = Infinity, ms = LONGEST_MS }: Bounds,
  call: (index: number) => Promise<unknown>,
): Promise<number> {
  const endsAt = performance.now() + ms;
  let calls = 0;
  const keepCalling = async () => {
    while (calls < count && performance.now() < endsAt) await call(calls++);
  };
  let deadline: NodeJS.Timeout | undefined;
  await new Promise((resolve, reject) => {
    deadline = setTimeout(() => reject(new Error('A call got no reply')), ms + LONGEST_MS);
    Promise.all(Array.from({ length: callers }, keepCalling)).then(resolve, reject);
  }).finally(() => clearTimeout(deadline));
  return calls;
}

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

  /** A closed loop with a caller for each connection. Resolves with the number of requests. */
  run({ request, expect = [200], ...bounds }: Load): Promise<number> {
    return closedLoop(this.connections, bounds, async (index) => {
      const next = typeof request === 'function' ? request(index) : request;
      const status = await this.send(next);
      if (!expect.includes(status)) throw new Error(`${next.path} answered ${status}, not ${expect}`);
    });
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
