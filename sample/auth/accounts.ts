import { Injectable } from '@nestjs/common';

export interface User {
  readonly email: string;
  readonly plan: 'free' | 'pro' | 'staff';
}

/** Stands in for a user database. Each password is `secret`, and each token is the name of the user's plan. */
@Injectable()
export class Accounts {
  private readonly users: readonly User[] = [
    { email: 'free@shop.example', plan: 'free' },
    { email: 'pro@shop.example', plan: 'pro' },
    { email: 'staff@shop.example', plan: 'staff' },
  ];

  tokenFor(email: unknown, password: unknown): string | undefined {
    return password === 'secret' ? this.users.find((user) => user.email === email)?.plan : undefined;
  }

  byToken(token: string | undefined): User | undefined {
    return this.users.find(({ plan }) => plan === token);
  }
}
