import { Controller, Get, Param } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';
import { settings } from '../settings.js';
import { Catalog, type Product } from './catalog.js';

@Controller('products')
export class ProductsController {
  constructor(private readonly catalog: Catalog) {}

  /** Fail fast: 20 searches a second in all, of which free accounts get 5. */
  @Get()
  @SentinelResource({
    flowRules: [
      { count: 20, clusterMode: settings.clusterMode },
      { count: 5, limitApp: 'free' },
    ],
  })
  search(): readonly Product[] {
    return this.catalog.products;
  }

  /** Warm-up: from 10 a second while the caches are cold, to 30. */
  @Get(':id')
  @SentinelResource({ flowRules: [{ count: 30, controlBehavior: 'warm-up', warmUpPeriodSec: 4 }] })
  find(@Param('id') id: string): Promise<Product> {
    return this.catalog.find(id);
  }

  /** A limit for each product, and a higher one for the product on sale. `rules.yaml` adds another rule. */
  @Get(':id/stock')
  @SentinelResource({
    paramFlowRules: [{ paramIdx: 0, count: 5, paramFlowItemList: [{ object: 'console', count: 50 }] }],
    blockHandler: 'unknownStock',
  })
  async stock(@Param('id') id: string): Promise<{ id: string; inStock: boolean | 'unknown' }> {
    await this.catalog.find(id);
    return { id, inStock: true };
  }

  unknownStock(_block: unknown, id: string): { id: string; inStock: 'unknown' } {
    return { id, inStock: 'unknown' };
  }
}
