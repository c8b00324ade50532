import type { FactoryProvider, ModuleMetadata } from '@nestjs/common';
import { z } from 'zod';

export interface SentinelDashboardOptions {
  /** The dashboard's address: a URL, or `host:port`. */
  readonly server: string;
  /** The name under which the dashboard lists this service. */
  readonly app: string;
  /** The command port. Default: 8719, or the next one that is free. */
  readonly port?: number;
  /** The address to listen on. Default: the one through which this machine reaches the dashboard. */
  readonly host?: string;
  /** Where the dashboard should call, if not where this listens: behind a port mapping, say. */
  readonly advertise?: { readonly ip?: string; readonly port?: number };
  /** Addresses or CIDR ranges that the dashboard's calls come from, besides those of `server`. */
  readonly allow?: readonly string[];
  /** Shows rules and traffic, and refuses every change. */
  readonly readOnly?: boolean;
}

export interface SentinelDashboardAsyncOptions
  extends
    Pick<ModuleMetadata, 'imports'>,
    Pick<FactoryProvider<SentinelDashboardOptions>, 'inject' | 'useFactory'> {}

const ipv4 = z.ipv4('must be an IPv4 address');
const port = z
  .number('must be a number')
  .int('must be a whole number')
  .min(0, 'is not a port')
  .max(65_535, 'is not a port');

export const dashboardOptions = {
  server: z
    .string('is required')
    .refine((server) => urlOf(server), 'must be an http or https URL, or host:port'),
  app: z.string('is required').trim().min(1, 'must not be blank').max(256, 'must be at most 256 characters'),
  port: port.optional(),
  host: ipv4.optional(),
  advertise: z.strictObject({ ip: ipv4.optional(), port: port.optional() }).optional(),
  allow: z
    .array(z.union([z.ipv4(), z.cidrv4()], 'must be an IPv4 address or range'), 'must be a list')
    .optional(),
  readOnly: z.boolean('must be true or false').optional(),
};

export function urlOf(server: string): URL | undefined {
  const address = server.includes('://') ? server : `http://${server}`;
  const url = URL.canParse(address) ? new URL(address) : undefined;
  return url && /^https?:$/.test(url.protocol) ? url : undefined;
}
