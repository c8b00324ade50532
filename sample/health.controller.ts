import { Controller, Get } from '@nestjs/common';
import { SkipSentinel } from 'nestjs-sentinel';

@Controller('health')
@SkipSentinel()
export class HealthController {
  @Get()
  check(): { status: 'ok' } {
    return { status: 'ok' };
  }
}
