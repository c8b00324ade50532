// The program of a child process: it loads one module and calls its exports when the parent asks.
import { executionAsyncResource } from 'node:async_hooks';
import { cpuMicros, heapBytes } from './usage.js';

export interface Question {
  readonly id: number;
  readonly name: string;
  readonly args: unknown[];
}

export interface Reply {
  readonly id: number;
  readonly result?: unknown;
  readonly error?: string;
}

// A full collection that finds no `nextTick` object alive puts Node's making of them on a slow path for good.
// That adds a tenth to each request of whichever servers it happens to strike, so every child keeps one.
export let keptTick: object | undefined;
process.nextTick(() => (keptTick = executionAsyncResource()));

const loading = import(process.argv[2]!).then((exports) => ({ cpuMicros, heapBytes, ...exports }));

process.on('message', async ({ id, name, args }: Question) => {
  const reply = (outcome: Omit<Reply, 'id'>) => process.connected && process.send!({ id, ...outcome });
  try {
    reply({ result: await (await loading)[name](...args) });
  } catch (error) {
    reply({ error: (error instanceof Error && error.stack) || JSON.stringify(error) });
  }
});

// So a child never outlives its parent, however that ends.
process.on('disconnect', () => process.exit());
