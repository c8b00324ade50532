import { Child, LoadGenerator, ORIGIN, type ChildOptions, type LoadedServer } from '../support/index.js';

type ServerChild = Child<typeof import('./server.js')>;

export interface RunningServer {
  readonly passing: LoadedServer;
  /** Spends the tight limit, so that every request to its route is refused. */
  refusing(): Promise<LoadedServer>;
  stop(): Promise<void>;
}

const headers = { 'x-origin': ORIGIN };
const product = { path: '/products/42', headers };
const offer = { path: '/offers/42', headers };

export async function startServer(
  options: ChildOptions,
  serve: (child: ServerChild) => Promise<number>,
): Promise<RunningServer> {
  const child: ServerChild = new Child(new URL('./server.js', import.meta.url), options);
  const client = new LoadGenerator(await serve(child));
  return {
    passing: { child, load: (bounds) => client.run({ request: product, ...bounds }) },
    async refusing() {
      await client.run({ request: offer, count: 10 });
      return { child, load: (bounds) => client.run({ request: offer, expect: [429], ...bounds }) };
    },
    async stop() {
      await client.close();
      await child.stop();
    },
  };
}
