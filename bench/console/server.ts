import { Controller, Get } from '@nestjs/common';
import { SentinelModule } from 'nestjs-sentinel';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { SentinelPrometheusModule } from 'nestjs-sentinel/prometheus';
import { createApp, listen } from '../support/nest-app.js';

/** An app with a limited route for each of `paths`. With a `token` it has the console and Prometheus too. */
export async function start(paths: string[], token: string | undefined): Promise<number> {
  const flow = paths.map((path) => ({ resource: `GET ${path}`, count: 1_000_000 }));
  const watchers = token
    ? [SentinelConsoleModule.forRoot({ token }), SentinelPrometheusModule.forRoot({ path: 'metrics' })]
    : [];
  const app = await createApp('Fastify', {
    imports: [SentinelModule.forRoot({ origin: 'headers.x-plan', rules: { flow } }), ...watchers],
    controllers: paths.map(controllerAt),
  });
  return listen(app);
}

function controllerAt(path: string) {
  @Controller(path)
  class ThingController {
    @Get()
    find() {
      return { path };
    }
  }
  return ThingController;
}
