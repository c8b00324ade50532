import { setTimeout as sleep } from 'node:timers/promises';
import { Controller, Get } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';
import { Catalog, type Product } from '../catalog/catalog.js';

@Controller('reports')
export class ReportsController {
  constructor(private readonly catalog: Catalog) {}

  /** Staff only, and two at a time. */
  @Get('sales')
  @SentinelResource({
    authorityRules: [{ strategy: 'allow', limitApp: 'staff' }],
    flowRules: [{ grade: 'concurrency', count: 2 }],
  })
  async sales(): Promise<Product[]> {
    await sleep(400);
    return Promise.all(this.catalog.products.map(({ id }) => this.catalog.find(id)));
  }

  /** As many at a time, up to 50, as the database serves without slowing down. */
  @Get('trending')
  @SentinelResource({ flowRules: [{ grade: 'concurrency', count: 50, adaptive: true }] })
  trending(): Promise<Product> {
    return this.catalog.find('console');
  }
}
