import type { Server } from 'node:net';
import { Inject, Injectable, type OnModuleDestroy, type OnModuleInit } from '@nestjs/common';
import { ApplicationConfig, HttpAdapterHost, ModuleRef, ModulesContainer } from '@nestjs/core';
import { filter, Subscription } from 'rxjs';
import { LAYERS, parseRulesOrThrow } from '../core/index.js';
import { followSources } from '../sources/index.js';
import { RefusalFilter } from './enhancers/refusal.filter.js';
import { SentinelGuard } from './enhancers/sentinel.guard.js';
import { SentinelInterceptor } from './enhancers/sentinel.interceptor.js';
import { logNotice } from './log-notice.js';
import { NestSentinel } from './nest-sentinel.js';
import { watchAcceptQueue } from './overload/accept-queue.js';
import { findHosts, stampInstances, type Host } from './planning/hosts.js';
import { instrument } from './planning/instrument.js';
import { functionOf, type Role } from './planning/methods.js';
import { Plans } from './planning/plans.js';
import { RouteNames } from './planning/route-names.js';
import { ConfigRulesProvider } from './rules/config-rules.provider.js';
import { RuleAudit } from './rules/rule-audit.js';
import { RuntimeRef } from './runtime-ref.js';
import { Runtime } from './runtime.js';
import { HttpTransport } from './transports/http.js';
import { Transports } from './transports/transports.js';

const BOUND_ENHANCERS = [
  [SentinelGuard, 'guard'],
  [SentinelInterceptor, 'interceptor'],
] as const;

/** Sets Sentinel up in an application, in two steps, and takes it down. */
@Injectable()
export class Lifecycle implements OnModuleInit, OnModuleDestroy {
  private readonly runtime: Runtime;
  private readonly running = new Subscription();
  private initialised = false;

  constructor(
    @Inject(NestSentinel) private readonly sentinel: NestSentinel,
    @Inject(RuntimeRef) private readonly ref: RuntimeRef,
    @Inject(ConfigRulesProvider) private readonly configRules: ConfigRulesProvider,
    @Inject(ApplicationConfig) private readonly config: ApplicationConfig,
    @Inject(HttpAdapterHost) private readonly adapterHost: HttpAdapterHost,
    @Inject(ModulesContainer) private readonly modules: ModulesContainer,
    @Inject(ModuleRef) moduleRef: ModuleRef,
  ) {
    const plans = new Plans(sentinel, new RouteNames(config, modules), moduleRef);
    this.runtime = new Runtime(sentinel, plans, new Transports(new HttpTransport(adapterHost, config)));
  }

  /**
   * The first step, while Nest creates the providers. It cannot be later: `connectMicroservice` binds its handlers
   * before any hook runs, and a testing module may never run one.
   */
  async install(): Promise<void> {
    this.running.add(this.sentinel.notices.subscribe(logNotice));
    this.registerEnhancers();
    const hosts = await this.instrumentHosts();
    // A route's name is not known before the application has its global prefix and versioning.
    this.plan(hosts, (role) => role !== 'route');
    this.ref.current = this.runtime;
  }

  /** The second step, once every provider exists and the routes are laid out. */
  async onModuleInit(): Promise<void> {
    // On Nest 11, a hybrid application whose listener has `deferInitialization` runs the hooks twice.
    if (this.initialised) return;
    this.initialised = true;
    const { sentinel, running } = this;
    stampInstances(this.modules, this.ref);
    const hosts = await this.instrumentHosts();
    this.plan(hosts, () => true);
    this.checkHandlers(hosts);

    await this.configRules.start();
    const sources = followSources(sentinel, sentinel.options.sources ?? [], sentinel.vet);
    running.add(() => sources.stop());
    await sources.ready;
    await sentinel.cluster?.ready();
    const server = this.adapterHost.httpAdapter?.getHttpServer() as Server | undefined;
    if (server) running.add(watchAcceptQueue(sentinel, server));

    const audit = new RuleAudit(sentinel);
    audit.warn();
    running.add(sentinel.notices.pipe(filter(({ type }) => type === 'rules')).subscribe(() => audit.warn()));
  }

  /** Runs before the servers close, which would otherwise wait for every queued request. */
  async onModuleDestroy(): Promise<void> {
    this.configRules.stop();
    this.running.unsubscribe();
    await this.sentinel.close();
  }

  /** Not as `APP_GUARD` and the like, which would put them behind the root module's own. */
  private registerEnhancers(): void {
    const { config, runtime, ref } = this;
    if (config.getGlobalGuards().some((guard) => guard instanceof SentinelGuard)) {
      throw new Error(
        'SentinelModule is imported with forRoot more than once. It is global, so once is enough',
      );
    }
    config.getGlobalGuards().unshift(new SentinelGuard(ref));
    if (runtime.protectsAll) config.getGlobalInterceptors().unshift(new SentinelInterceptor(ref));
    // Nest tries filters from the last to the first.
    config.getGlobalFilters().unshift(new RefusalFilter(runtime.transports));
  }

  private async instrumentHosts(): Promise<Host[]> {
    const hosts = findHosts(this.modules);
    for (const { module, methods } of hosts) {
      for (const method of methods) instrument(method, this.runtime.protectsAll);
      // Enhancers that are bound by class resolve in the host's module, and Nest has already scanned that.
      for (const [Enhancer, kind] of BOUND_ENHANCERS) {
        if (module.injectables.has(Enhancer)) continue;
        module.addInjectable({ provide: Enhancer, useValue: new Enhancer(this.ref) }, kind);
      }
    }
    await this.runtime.transports.load(
      new Set(hosts.flatMap(({ methods }) => methods.map(({ role }) => role))),
    );
    return hosts;
  }

  private plan(hosts: readonly Host[], wanted: (role: Role) => boolean): void {
    const { sentinel } = this;
    this.runtime.plans.replace(hosts.flatMap(({ methods }) => methods.filter(({ role }) => wanted(role))));
    const rules = parseRulesOrThrow(
      sentinel.options.rules ?? {},
      'the options of SentinelModule',
      sentinel.vet,
    );
    sentinel.rules.set(LAYERS.module, rules);
  }

  private checkHandlers(hosts: readonly Host[]): void {
    for (const { wrapper, methods } of hosts) {
      for (const method of methods) {
        const plan = this.runtime.plans.ofHandler(method.type, functionOf(method));
        // A scoped provider's instances come later, so only its prototype can be asked.
        const instance = (wrapper.instance ?? Object.create(method.type.prototype)) as object;
        plan?.blockHandler?.on(instance);
        plan?.fallback?.on(instance);
      }
    }
  }
}
