import { Body, Controller, Post, UnauthorizedException } from '@nestjs/common';
import { SentinelResource } from 'nestjs-sentinel';
import { settings } from '../settings.js';
import { Accounts } from './accounts.js';

@Controller('login')
export class LoginController {
  constructor(private readonly accounts: Accounts) {}

  /** Five wrong passwords in 15 minutes lock the account. Right ones cost nothing. */
  @Post()
  @SentinelResource({
    beforeGuards: true,
    paramFlowRules: [
      {
        key: 'body.email',
        count: 5,
        durationInSec: 900,
        countOnly: 'failures',
        clusterMode: settings.clusterMode,
      },
    ],
  })
  logIn(@Body('email') email: unknown, @Body('password') password: unknown): { token: string } {
    const token = this.accounts.tokenFor(email, password);
    if (token === undefined) throw new UnauthorizedException();
    return { token };
  }
}
