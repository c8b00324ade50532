import { Body, Controller, Post } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';
import { Payments, type Payment } from './payments.js';

@Controller()
export class OrdersController {
  constructor(private readonly payments: Payments) {}

  /** A queue: however orders arrive, one starts every 100 ms. */
  @Post('orders')
  @SentinelResource({ flowRules: [{ count: 10, controlBehavior: 'queue', maxQueueingTimeMs: 2000 }] })
  async order(@Body('card') card: unknown): Promise<{ payment: Payment }> {
    return { payment: await this.payments.charge(card) };
  }

  /** A queue that speeds up as the warehouse warms up. */
  @Post('reservations')
  @SentinelResource({ flowRules: [{ count: 15, controlBehavior: 'warm-up-queue', warmUpPeriodSec: 4 }] })
  reserve(): { reserved: true } {
    return { reserved: true };
  }

  /** A token bucket: 25 coupons for the first rush, and then 5 a second. */
  @Post('coupons')
  @SentinelResource({ flowRules: [{ count: 5, burstCount: 20, controlBehavior: 'token-bucket' }] })
  coupon(): { percentOff: number } {
    return { percentOff: 10 };
  }
}
