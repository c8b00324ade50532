// Not in index.ts: only the processes that run Nest should load it.
import 'reflect-metadata';
import type { AddressInfo } from 'node:net';
import { Module, type INestApplication, type ModuleMetadata, type Type } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';

export type Platform = 'Fastify' | 'Express';

export function moduleOf(metadata: ModuleMetadata): Type {
  @Module(metadata)
  class AppModule {}
  return AppModule;
}

export async function createApp(platform: Platform, metadata: ModuleMetadata): Promise<INestApplication> {
  const adapter =
    platform === 'Fastify'
      ? new (await import('@nestjs/platform-fastify')).FastifyAdapter()
      : new (await import('@nestjs/platform-express')).ExpressAdapter();
  const app = await NestFactory.create(moduleOf(metadata), adapter, { logger: ['error', 'warn'] });
  // The client's connections idle while other servers are measured.
  app.getHttpServer().keepAliveTimeout = 600_000;
  return app;
}

export async function listen(app: INestApplication): Promise<number> {
  await app.listen(0, '127.0.0.1');
  return (app.getHttpServer().address() as AddressInfo).port;
}
