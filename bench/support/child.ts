import { fork, type ChildProcess } from 'node:child_process';
import type { Reply } from './host.js';
import { options } from './options.js';

type Exported<Module, Name extends keyof Module> = Extract<Module[Name], (...args: any[]) => unknown>;

export interface ChildOptions {
  /** Names the child in errors and in its CPU profile. */
  readonly label?: string;
  /** The major version of Nest that everything in the child loads. Default 12. */
  readonly nest?: 11 | 12;
  readonly env?: Record<string, string>;
}

const BUILD = new URL('../../', import.meta.url).href;

/**
 * A module in a process of its own, so that its heap, CPU time and JIT feedback are its own too.
 * `Module` is `typeof import('./that-module.js')`.
 */
export class Child<Module> {
  private readonly process: ChildProcess;
  private readonly exited: Promise<void>;
  private readonly waiting = new Map<number, (reply: Reply) => void>();
  private readonly label: string;
  private lastId = 0;

  constructor(module: URL, { label = 'child', nest = 12, env }: ChildOptions = {}) {
    const href = nest === 11 ? module.href.replace(BUILD, `${BUILD}nest11/`) : module.href;
    this.label = label;
    this.process = fork(new URL('./host.js', import.meta.url), [href], {
      // V8 shrinks the heap of a process that idles, as each does while others take their turns.
      execArgv: ['--expose-gc', '--no-memory-reducer', ...profileFlags(label)],
      env: { ...process.env, ...env },
      serialization: 'advanced',
      stdio: ['ignore', 2, 2, 'ipc'],
    });
    this.process.on('message', (reply: Reply) => this.waiting.get(reply.id)?.(reply));
    this.exited = new Promise((resolve) =>
      this.process.on('exit', (code, signal) => {
        for (const [id, settle] of this.waiting) settle({ id, error: `it ended with ${signal ?? code}` });
        resolve();
      }),
    );
  }

  /** Calls one of the module's exports. Arguments and result are cloned. */
  call<Name extends keyof Module & string>(
    name: Name,
    ...args: Parameters<Exported<Module, Name>>
  ): Promise<Awaited<ReturnType<Exported<Module, Name>>>> {
    return this.ask(name, args);
  }

  cpuMicros(): Promise<number> {
    return this.ask('cpuMicros', []);
  }

  heapBytes(): Promise<number> {
    return this.ask('heapBytes', []);
  }

  /** The CPU time, in µs, that the child spends while `work` runs. */
  async cpuDuring(work: () => Promise<unknown>): Promise<number> {
    const before = await this.cpuMicros();
    await work();
    return (await this.cpuMicros()) - before;
  }

  stop(): Promise<void> {
    if (this.process.connected) this.process.disconnect();
    return this.exited;
  }

  private ask<Result>(name: string, args: unknown[]): Promise<Result> {
    const id = ++this.lastId;
    return new Promise((resolve, reject) => {
      const settle = ({ result, error }: Reply) => {
        this.waiting.delete(id);
        if (error === undefined) resolve(result as Result);
        else reject(new Error(`${name}() failed in ${this.label}: ${error}`));
      };
      this.waiting.set(id, settle);
      this.process.send({ id, name, args }, (error) => error && settle({ id, error: error.message }));
    });
  }
}

function profileFlags(label: string): string[] {
  if (options.profile === undefined) return [];
  const name = `${label.replace(/\W+/g, '-')}.cpuprofile`;
  return [
    '--cpu-prof',
    '--cpu-prof-interval=200',
    `--cpu-prof-dir=${options.profile}`,
    `--cpu-prof-name=${name}`,
  ];
}
