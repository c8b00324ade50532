import { NestFactory } from '@nestjs/core';
import { sendGentleTraffic } from './demo/gentle-traffic.js';
import { settings } from './settings.js';
import { ShopModule } from './shop.module.js';

const app = await NestFactory.create(ShopModule);
app.enableShutdownHooks();
await app.listen(settings.port, '127.0.0.1');
const url = await app.getUrl();
if (settings.sendsTraffic) sendGentleTraffic(url);

console.log(`
  Shop      ${url}/products
  Console   ${url}/sentinel   (sign in with the token ${settings.consoleToken})
  Metrics   ${url}/metrics
  Rules     ${settings.rulesFile}   (edits apply at once)
  Redis     ${settings.redisUrl ? 'shares the search and login limits, and console edits' : 'none; set REDIS_URL to share limits between instances, each with its own PORT'}

  ${settings.sendsTraffic ? 'The shop is sending itself gentle traffic.' : 'For live charts, run: TRAFFIC=1 npm start'}
`);
