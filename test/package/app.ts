// Copied into a new project outside the checkout, where it prints the statuses of three requests.
import 'reflect-metadata';
import { Controller, Get, Module } from '@nestjs/common';
import { NestFactory } from '@nestjs/core';
import { Sentinel, SentinelModule, SentinelResource } from 'nestjs-sentinel';
import { SentinelConsoleModule } from 'nestjs-sentinel/console';
import { Sentinel as CoreSentinel } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';

@Controller()
class HelloController {
  @Get('hello')
  @SentinelResource({ flowRules: [{ count: 2 }] })
  hello() {
    return 'hello';
  }
}

@Module({
  imports: [
    SentinelModule.forRoot({ clock: new ManualClock() }),
    SentinelConsoleModule.forRoot({ token: 'a-long-enough-token-for-a-test' }),
  ],
  controllers: [HelloController],
})
class AppModule {}

async function main() {
  const app = await NestFactory.create(AppModule, { logger: ['error'] });
  await app.listen(0, '127.0.0.1');
  const statuses: number[] = [];
  for (const path of ['hello', 'hello', 'hello', 'sentinel']) {
    statuses.push((await fetch(`${await app.getUrl()}/${path}`)).status);
  }
  console.log(JSON.stringify({ statuses, oneCopy: app.get(Sentinel) instanceof CoreSentinel }));
  await app.close();
}

void main();
