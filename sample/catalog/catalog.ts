import { setTimeout as sleep } from 'node:timers/promises';
import { Injectable, NotFoundException } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';

export interface Product {
  readonly id: string;
  readonly price: number;
}

/** Stands in for a database. */
@Injectable()
export class Catalog {
  readonly products: readonly Product[] = [
    { id: 'console', price: 299 },
    { id: 'headphones', price: 79 },
    { id: 'kettle', price: 25 },
  ];

  /** Reports may make 30 look-ups a second. Shoppers, who come in by other routes, are not held to that. */
  @SentinelResource({ flowRules: [{ strategy: 'chain', refResource: 'GET /reports/sales', count: 30 }] })
  async find(id: string): Promise<Product> {
    await sleep(2 + Math.random() * 6);
    const product = this.products.find((each) => each.id === id);
    if (product === undefined) throw new NotFoundException();
    return product;
  }
}
