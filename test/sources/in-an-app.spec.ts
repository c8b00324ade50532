import { writeFileSync } from 'node:fs';
import { Controller, Get } from '@nestjs/common';
import { fileSource, SentinelResource } from 'nestjs-sentinel';
import { startApp, until } from '../support/app.js';
import { flowJson, tempFile } from './support.js';

@Controller()
class Shop {
  @Get('products/:id')
  @SentinelResource({ flowRules: [{ count: 3 }] })
  find() {}
}

it('a file overrides a route from the first request, survives a bad save, and gives the code’s limit back', async () => {
  const path = tempFile('rules.json', flowJson({ 'GET:/products/{id}': 1 }));
  const { statuses, clock, logs, sentinel } = await startApp({
    controllers: [Shop],
    options: { sources: [fileSource(path)] },
  });
  const inANewSecond = () => clock.advance(1000).then(() => statuses('/products/7', 3));
  expect(await inANewSecond()).toEqual([200, 429, 429]);

  writeFileSync(path, '{ "flow": [');
  await until(() => logs.length > 0);
  expect(logs).toEqual([expect.stringContaining(`${path}: not valid JSON at line 1, column 12`)]);
  expect(await inANewSecond()).toEqual([200, 429, 429]);

  writeFileSync(path, '[]');
  await until(() => sentinel.getRules().flow[0]!.count === 3);
  expect(await inANewSecond()).toEqual([200, 200, 200]);
});
