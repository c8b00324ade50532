import type { AddressInfo } from 'node:net';
import { setTimeout as pause } from 'node:timers/promises';
import type { INestApplication, LoggerService, ModuleMetadata } from '@nestjs/common';
import { ExpressAdapter } from '@nestjs/platform-express';
import { FastifyAdapter } from '@nestjs/platform-fastify';
import { Test } from '@nestjs/testing';
import { Sentinel, SentinelModule, type SentinelModuleOptions } from 'nestjs-sentinel';
import { ManualClock } from 'nestjs-sentinel/testing';

export const PLATFORMS = ['express', 'fastify'] as const;
export const MODES = ['all', 'decorated'] as const;
export type Platform = (typeof PLATFORMS)[number];
/** Each platform in each mode, for `describe.each`. */
export const SETUPS = PLATFORMS.flatMap((platform) => MODES.map((protect) => ({ platform, protect })));

export interface AppSetup extends ModuleMetadata {
  readonly platform?: Platform;
  /** For `SentinelModule.forRoot`, which gets a manual clock. False leaves the module out. */
  readonly options?: SentinelModuleOptions | false;
  readonly fastifyOptions?: object;
  /** Runs before the application is initialised. */
  readonly prepare?: (app: any) => unknown;
}

export interface Reply {
  readonly status: number;
  readonly headers: Headers;
  readonly body: any;
}

export interface TestApp {
  readonly app: INestApplication;
  readonly sentinel: Sentinel;
  readonly clock: ManualClock;
  readonly url: string;
  readonly port: number;
  /** The warnings and errors that were logged. */
  readonly logs: string[];
  get(path: string, init?: RequestInit): Promise<Reply>;
  post(path: string, json?: unknown, init?: RequestInit): Promise<Reply>;
  /** The statuses of that many GETs, one after the other. */
  statuses(path: string, times: number, init?: RequestInit): Promise<number[]>;
  /** The calls that hold a slot or a place in a queue, in one resource or in all. */
  inFlight(resource?: string): number;
}

const cleanups: (() => unknown)[] = [];

/** Undoes something after the current test, the latest first. */
export function afterTest(cleanup: () => unknown): void {
  cleanups.push(cleanup);
}

afterEach(async () => {
  for (const cleanup of cleanups.splice(0).reverse()) await cleanup();
});

/** Compiles a testing module that has `SentinelModule` on a manual clock, and keeps what it logs. */
export async function compileApp({ options = {}, imports = [], controllers = [], providers = [] }: AppSetup) {
  const clock = new ManualClock(1_800_000_000_000);
  const logs: string[] = [];
  const ours = options ? [SentinelModule.forRoot({ clock, ...options })] : [];
  const module = await Test.createTestingModule({ controllers, providers, imports: [...imports, ...ours] })
    .setLogger(loggerInto(logs))
    .compile();
  return { module, clock, logs };
}

/** Starts a real application on a loopback port. It is closed after the current test. */
export async function startApp(setup: AppSetup): Promise<TestApp> {
  const { platform = 'express', fastifyOptions, prepare } = setup;
  const { module, clock, logs } = await compileApp(setup);
  const adapter = platform === 'express' ? new ExpressAdapter() : new FastifyAdapter(fastifyOptions);
  const app = module.createNestApplication(adapter);
  afterTest(() => {
    app.getHttpServer().closeAllConnections?.();
    return app.close();
  });
  await prepare?.(app);
  await app.listen(0, '127.0.0.1');

  const { port } = app.getHttpServer().address() as AddressInfo;
  const url = `http://127.0.0.1:${port}`;
  const get = async (path: string, init?: RequestInit): Promise<Reply> => {
    const response = await fetch(url + path, init);
    const text = await response.text();
    const isJson = text !== '' && response.headers.get('content-type')?.includes('json');
    return { status: response.status, headers: response.headers, body: isJson ? JSON.parse(text) : text };
  };
  return {
    app,
    clock,
    url,
    port,
    logs,
    get,
    get sentinel() {
      return app.get(Sentinel);
    },
    post: (path, json = {}, init = {}) =>
      get(path, {
        ...init,
        method: 'POST',
        body: JSON.stringify(json),
        headers: { 'content-type': 'application/json', ...init.headers },
      }),
    async statuses(path, times, init) {
      const statuses = [];
      while (statuses.length < times) statuses.push((await get(path, init)).status);
      return statuses;
    },
    inFlight: (resource) => inFlightIn(app.get(Sentinel), resource),
  };
}

export function inFlightIn(sentinel: Sentinel, resource?: string): number {
  const resources = sentinel.resources().filter(({ name }) => resource === undefined || name === resource);
  return resources.reduce((sum, { meter }) => sum + meter.inFlight, 0);
}

export function loggerInto(logs: string[]): LoggerService {
  const record = (message: unknown) => void logs.push(String(message));
  return { log() {}, warn: record, error: record };
}

/** Waits for something that real sockets will bring about. */
export async function until(condition: () => unknown): Promise<void> {
  const deadline = Date.now() + 15_000;
  while (!(await condition())) {
    if (Date.now() > deadline) throw new Error(`Never came true: ${condition}`);
    await pause(2);
  }
}

/** Work that ends when the test says so. */
export class Gate {
  /** How many have come to wait. */
  arrived = 0;
  private waiting: (() => void)[] = [];

  wait(): Promise<void> {
    this.arrived++;
    return new Promise((resolve) => this.waiting.push(resolve));
  }

  /** Lets through those that are waiting now. */
  open(): void {
    for (const resolve of this.waiting.splice(0)) resolve();
  }
}
