import type { OnApplicationShutdown, OnModuleInit } from '@nestjs/common';
import { register, type Metric, type Registry, type RegistryContentType } from 'prom-client';
import type { Sentinel } from '../core/sentinel.js';
import { EngineState } from './engine-state.js';
import { FAMILIES, type Family, type Reading, type Sample } from './families.js';
import type { SentinelPrometheusOptions } from './options.js';
import { ResourceGroups } from './resource-groups.js';

const NO_LABELS = {};

/** Keeps Sentinel's metrics on a registry for as long as the app runs. They are read from the engine at each scrape. */
export class Exporter implements OnModuleInit, OnApplicationShutdown {
  readonly registry: Registry<RegistryContentType>;
  private readonly groups: ResourceGroups;
  private readonly state: EngineState;
  private readonly stopObserving: () => void;
  private registered: readonly string[] = [];
  private reading: Reading | undefined;

  constructor(sentinel: Sentinel, { registry = register, maxResources = 1000 }: SentinelPrometheusOptions) {
    this.registry = registry;
    this.groups = new ResourceGroups(sentinel, maxResources);
    this.state = new EngineState(sentinel);
    // Response times are recorded only while there is an observer.
    this.stopObserving = sentinel.observe({});
  }

  onModuleInit(): void {
    const taken = FAMILIES.find(({ name }) => this.registry.getSingleMetric(name));
    if (taken) {
      throw new Error(
        `The registry already has ${taken.name}. Give each application's SentinelPrometheusModule a registry of its own`,
      );
    }
    for (const family of FAMILIES) {
      this.registry.registerMetric(new ReadMetric(family, () => this.read()) as unknown as Metric);
    }
    this.registered = FAMILIES.map(({ name }) => name);
  }

  /** The last hook, so that a scrape while the app drains still has the metrics. */
  onApplicationShutdown(): void {
    for (const name of this.registered) this.registry.removeSingleMetric(name);
    this.registered = [];
    this.state.close();
    this.stopObserving();
  }

  /** A registry asks all its metrics in one go. They share one reading, so they agree with each other. */
  private read(): Reading {
    if (this.reading === undefined) {
      this.reading = { groups: this.groups.read(), engine: this.state.read() };
      queueMicrotask(() => (this.reading = undefined));
    }
    return this.reading;
  }
}

/** What a registry needs of a metric. prom-client's own histogram cannot be filled from counts that already exist. */
class ReadMetric {
  /** An OpenMetrics registry changes this. */
  name: string;
  readonly help: string;
  readonly type: string;
  readonly aggregator: string;

  constructor(
    private readonly family: Family,
    private readonly read: () => Reading,
  ) {
    this.name = family.name;
    this.help = family.help;
    this.type = family.type;
    this.aggregator = family.aggregator ?? 'sum';
  }

  get(): Promise<Pick<ReadMetric, 'name' | 'help' | 'type' | 'aggregator'> & { values: Sample[] }> {
    const { name, help, type, aggregator } = this;
    return Promise.resolve({ name, help, type, aggregator, values: this.family.samples(this.read()) });
  }

  /** A registry prefers this for its text, as with its own histograms. It formats each set of `sharedLabels` only once. */
  async getForPromString(): Promise<object> {
    const metric = await this.get();
    const values = metric.values.map(({ metricName, labels, value }) => ({
      metricName,
      labels: NO_LABELS,
      sharedLabels: labels,
      value,
    }));
    return { ...metric, values };
  }

  /** The counts are the engine's, and others read them too. */
  reset(): void {}
}
