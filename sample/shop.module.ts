import { Module } from '@nestjs/common';
import { APP_GUARD } from '@nestjs/core';
import { fileSource, SentinelModule } from 'nestjs-sentinel';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { SentinelPrometheusModule } from 'nestjs-sentinel/prometheus';
import { redisStore } from 'nestjs-sentinel/redis';
import { Accounts } from './auth/accounts.js';
import { LoginController } from './auth/login.controller.js';
import { UserGuard } from './auth/user.guard.js';
import { Catalog } from './catalog/catalog.js';
import { ProductsController } from './catalog/products.controller.js';
import { HealthController } from './health.controller.js';
import { OrdersController } from './orders/orders.controller.js';
import { Payments } from './orders/payments.js';
import { ReportsController } from './reports/reports.controller.js';
import { settings } from './settings.js';

@Module({
  imports: [
    SentinelModule.forRoot({
      origin: 'user.plan',
      headers: true,
      sources: [fileSource(settings.rulesFile)],
      cluster: settings.redisUrl ? redisStore(settings.redisUrl) : undefined,
    }),
    SentinelConsoleModule.forRoot({ token: settings.consoleToken }),
    SentinelPrometheusModule.forRoot({ path: 'metrics' }),
  ],
  controllers: [ProductsController, OrdersController, ReportsController, LoginController, HealthController],
  providers: [Accounts, Catalog, Payments, { provide: APP_GUARD, useClass: UserGuard }],
})
export class ShopModule {}
