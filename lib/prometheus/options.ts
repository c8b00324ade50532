import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import type { Registry, RegistryContentType } from 'prom-client';
import { z } from 'zod';

export interface SentinelPrometheusOptions {
  /** Default: prom-client's global registry. */
  readonly registry?: Registry<RegistryContentType>;
  /** Resources beyond this many share the label `(other)`. Default 1000. */
  readonly maxResources?: number;
  /** Serves the registry at this route. Leave it out if the app already does. */
  readonly path?: string;
}

export interface SentinelPrometheusAsyncOptions
  extends
    Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<Omit<SentinelPrometheusOptions, 'path'>>, 'inject' | 'useFactory'>,
    Pick<SentinelPrometheusOptions, 'path'> {}

/** `path` is not among them: a route must be known before any factory runs. */
export const exporterOptions = {
  registry: z
    .custom(
      (value) => typeof (value as Partial<Registry> | null)?.registerMetric === 'function',
      'must be a prom-client Registry',
    )
    .optional(),
  maxResources: z
    .number('must be a number')
    .int('must be a whole number')
    .min(0, 'must be 0 or more')
    .optional(),
};
