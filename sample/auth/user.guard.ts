import type { IncomingMessage } from 'node:http';
import { Injectable, type CanActivate, type ExecutionContext } from '@nestjs/common';
import { Accounts, type User } from './accounts.js';

/** Puts the signed-in user on the request, where Sentinel's selectors find it. Visitors pass too. */
@Injectable()
export class UserGuard implements CanActivate {
  constructor(private readonly accounts: Accounts) {}

  canActivate(context: ExecutionContext): boolean {
    const request = context.switchToHttp().getRequest<IncomingMessage & { user?: User }>();
    request.user = this.accounts.byToken(request.headers.authorization?.replace('Bearer ', ''));
    return true;
  }
}
