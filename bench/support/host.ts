// The program of a child process: it loads one module and calls its exports when the parent asks.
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
