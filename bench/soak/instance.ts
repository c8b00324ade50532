import 'reflect-metadata';
import { NestFactory } from '@nestjs/core';
import { Sentinel, type Notice } from 'nestjs-sentinel';
import { ShopModule } from '../../sample/shop.module.js';
import { listen } from '../support/nest-app.js';

const unhandled: string[] = [];
process.on('unhandledRejection', (reason) => unhandled.push(String(reason)));

const app = await NestFactory.create(ShopModule, { logger: ['fatal'] });
const sentinel = app.get(Sentinel);

const notices: Record<Notice['type'], number> = { rules: 0, breaker: 0, fault: 0, recovery: 0, warning: 0 };
sentinel.notices.subscribe(({ type }) => notices[type]++);

export const start = () => listen(app);
export const close = () => app.close();

export function state() {
  const inFlight = sentinel.resources().reduce((sum, { meter }) => sum + Math.abs(meter.inFlight), 0);
  const shed = sentinel.resources().reduce((sum, { totals }) => sum + totals.refused.system, 0);
  return { inFlight, shed, unhandled, notices };
}
