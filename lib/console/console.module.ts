import {
  Inject,
  Module,
  Optional,
  type DynamicModule,
  type ModuleMetadata,
  type NestModule,
  type OnModuleDestroy,
  type OnModuleInit,
} from '@nestjs/common';
import { HttpAdapterHost, ModuleRef } from '@nestjs/core';
import { Sentinel } from '../core/sentinel.js';
import type { NestSentinel } from '../nest/nest-sentinel.js';
import { Backend } from './backend.js';
import { guardAccess, tokenAccess, type Access } from './http/access.js';
import { mount } from './http/mount.js';
import { apiRoutes } from './http/routes.js';
import { ConsoleServer } from './http/server.js';
import {
  CONSOLE_OPTIONS,
  consoleSettings,
  type ConsoleSettings,
  type SentinelConsoleAsyncOptions,
  type SentinelConsoleOptions,
} from './options.js';

/** Serves the console and its JSON API from the app. Import it beside `SentinelModule`. */
@Module({})
export class SentinelConsoleModule implements NestModule, OnModuleInit, OnModuleDestroy {
  private readonly backend: Backend;

  constructor(
    @Optional() @Inject(CONSOLE_OPTIONS) private readonly settings: ConsoleSettings,
    @Optional() @Inject(Sentinel) sentinel: NestSentinel | undefined,
    @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
    @Inject(ModuleRef) private readonly moduleRef: ModuleRef,
  ) {
    // Nest's own message for a missing dependency gives advice that cannot be followed here.
    if (!settings) throw new Error('Import SentinelConsoleModule.forRoot(), not the bare class');
    if (!sentinel) throw new Error('SentinelConsoleModule needs SentinelModule.forRoot() beside it');
    this.backend = new Backend(sentinel);
  }

  static forRoot(options: SentinelConsoleOptions & Pick<ModuleMetadata, 'imports'>): DynamicModule {
    return this.forRootAsync({ imports: options?.imports, useFactory: () => options });
  }

  static forRootAsync({ imports, inject, useFactory }: SentinelConsoleAsyncOptions): DynamicModule {
    const settings = async (...injected: unknown[]): Promise<ConsoleSettings> =>
      consoleSettings(await useFactory(...injected));
    return {
      module: SentinelConsoleModule,
      imports: imports ?? [],
      providers: [{ provide: CONSOLE_OPTIONS, inject, useFactory: settings }],
    };
  }

  /** Nest calls this after `app.use` and before it adds the app's routes, so a catch-all route cannot hide the console. */
  async configure(): Promise<void> {
    const { httpAdapter } = this.host;
    const server = new ConsoleServer(httpAdapter, await this.access(), apiRoutes(this.backend));
    mount(httpAdapter, this.settings.path, server.serve.bind(server));
  }

  async onModuleInit(): Promise<void> {
    await this.backend.start();
  }

  async onModuleDestroy(): Promise<void> {
    await this.backend.close();
  }

  private async access(): Promise<Access> {
    const { token, guard } = this.settings;
    if (guard === undefined) return tokenAccess(token!);
    return guardAccess(
      typeof guard === 'function' ? await this.moduleRef.create(guard) : guard,
      SentinelConsoleModule,
    );
  }
}
