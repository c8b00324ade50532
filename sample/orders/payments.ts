import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';

export type Payment = 'paid' | 'invoiced';

/** Stands in for a card processor, which is down for the card `broken`. */
@Injectable()
export class Payments {
  /** When half the charges fail, stop trying for 5 seconds and send invoices. */
  @SentinelResource('pay', {
    degradeRules: [{ grade: 'error-ratio', count: 0.5, timeWindow: 5 }],
    fallback: 'payLater',
  })
  async charge(card: unknown): Promise<Payment> {
    await sleep(20 + Math.random() * 30);
    if (card === 'broken') throw new Error('The card processor did not answer');
    return 'paid';
  }

  payLater(): Payment {
    return 'invoiced';
  }
}
