import {
  Controller,
  Get,
  Inject,
  Module,
  Optional,
  Res,
  VERSION_NEUTRAL,
  type DynamicModule,
  type Type,
} from '@nestjs/common';
import { HttpAdapterHost } from '@nestjs/core';
import { Sentinel } from '../core/sentinel.js';
import { SkipSentinel } from '../nest/decorators/skip-sentinel.decorator.js';
import { checkOptions } from '../sources/source-options.js';
import { Exporter } from './exporter.js';
import {
  exporterOptions,
  type SentinelPrometheusAsyncOptions,
  type SentinelPrometheusOptions,
} from './options.js';

/** Puts Sentinel's metrics on a prom-client registry. Import it beside `SentinelModule`. */
@Module({})
export class SentinelPrometheusModule {
  constructor(@Optional() @Inject(Exporter) exporter?: Exporter) {
    if (!exporter) throw new Error('Import SentinelPrometheusModule.forRoot(), not the bare class');
  }

  static forRoot({ path, ...options }: SentinelPrometheusOptions = {}): DynamicModule {
    return this.forRootAsync({ path, useFactory: () => options });
  }

  static forRootAsync({
    path,
    imports = [],
    inject = [],
    useFactory,
  }: SentinelPrometheusAsyncOptions): DynamicModule {
    const createExporter = async (sentinel?: Sentinel, ...injected: unknown[]): Promise<Exporter> => {
      if (!sentinel) throw new Error('SentinelPrometheusModule needs SentinelModule.forRoot() beside it');
      const options = await useFactory(...injected);
      checkOptions('SentinelPrometheusModule', exporterOptions, options);
      return new Exporter(sentinel, options);
    };
    return {
      module: SentinelPrometheusModule,
      imports,
      controllers: path ? [controllerAt(path)] : [],
      providers: [
        {
          provide: Exporter,
          inject: [{ token: Sentinel, optional: true }, ...inject],
          useFactory: createExporter,
        },
      ],
    };
  }
}

/** An ordinary route, so that the app's guards cover it. It writes its own reply, which no interceptor can then wrap. */
function controllerAt(path: string): Type {
  @SkipSentinel()
  @Controller({ path, version: VERSION_NEUTRAL })
  class SentinelMetricsController {
    constructor(
      @Inject(Exporter) private readonly exporter: Exporter,
      @Inject(HttpAdapterHost) private readonly host: HttpAdapterHost,
    ) {}

    @Get()
    async scrape(@Res() response: unknown): Promise<void> {
      const { registry } = this.exporter;
      const text = await registry.metrics();
      this.host.httpAdapter.setHeader(response, 'Content-Type', registry.contentType);
      this.host.httpAdapter.reply(response, text, 200);
    }
  }
  return SentinelMetricsController;
}
