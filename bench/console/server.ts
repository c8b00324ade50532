import { Controller, Get, Header, Param } from '@nestjs/common';
import { Sentinel, SentinelModule } from 'nestjs-sentinel';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { SentinelPrometheusModule } from 'nestjs-sentinel/prometheus';
import { createApp, listen, type Platform } from '../support/nest-app.js';
import { cpuMicros } from '../support/usage.js';

let sentinel: Sentinel;
let observers: Record<'none' | 'all', Sentinel['engine']['reporter']['observers']>;

@Controller('pages')
class PagesController {
  @Get(':name')
  @Header('content-type', 'text/plain')
  async find(@Param('name') name: string) {
    return name.repeat(10_000);
  }
}

/** An app with a limited route for each of `paths`. With a `token` it has the console and Prometheus too. */
export async function start(platform: Platform, paths: string[], token: string | undefined): Promise<number> {
  const flow = paths.map((path) => ({ resource: `GET ${path}`, count: 1_000_000 }));
  const watchers = token
    ? [SentinelConsoleModule.forRoot({ token }), SentinelPrometheusModule.forRoot({ path: 'metrics' })]
    : [];
  const app = await createApp(platform, {
    imports: [SentinelModule.forRoot({ origin: 'headers.x-plan', rules: { flow } }), ...watchers],
    controllers: [...paths.map(controllerAt), PagesController],
  });
  const port = await listen(app);
  sentinel = app.get(Sentinel);
  observers = { none: new Sentinel().engine.reporter.observers, all: sentinel.engine.reporter.observers };
  return port;
}

/**
 * Without its observers, the engine does for each call what it does in an app that has neither module.
 * Returns the usage so far.
 */
export function observe(on: boolean): { cpuMicros: number; calls: number } {
  sentinel.engine.reporter.observers = on ? observers.all : observers.none;
  const calls = sentinel.resources().reduce((sum, { totals }) => sum + totals.passed, 0);
  return { cpuMicros: cpuMicros(), calls };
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
