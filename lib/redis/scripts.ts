import type { Clock } from '../core/time/clock.js';
import type { RedisClient } from './connection.js';
import { DECIDE } from './lua/decide.js';
import { PRESENCE } from './lua/presence.js';
import type { Patience } from './patience.js';

/** Starts with Redis's time in microseconds. */
export type Reply = [micros: number, outcome: number, ...rest: unknown[]];

type Script = (
  keyCount: number,
  keys: readonly string[],
  first: string | number,
  second: string | number,
) => Promise<Reply>;

export interface Request {
  readonly keys: readonly string[];
  readonly json: string;
  /** Exactly one of these two is called. */
  answered(reply: Reply): void;
  failed(error: Error): void;
}

/** Runs the Lua scripts, and learns Redis's time from their replies. */
export class Scripts {
  private readonly commands: Record<'sentinelDecide' | 'sentinelPresence', Script>;
  /** Redis's time less ours, and never more than it really is. */
  private offsetMs = -Infinity;

  constructor(
    client: RedisClient,
    private readonly clock: Clock,
    private readonly patience: Patience,
    private readonly timeoutMs: number,
  ) {
    client.defineCommand('sentinelDecide', { lua: DECIDE });
    client.defineCommand('sentinelPresence', { lua: PRESENCE });
    this.commands = client as RedisClient & Scripts['commands'];
  }

  /** A time by Redis's clock, by ours. It is never too early. */
  localTime(micros: number): number {
    return micros / 1000 - this.offsetMs;
  }

  /** The script does nothing once the time-out has passed, so a server that thaws runs no backlog. */
  decide(request: Request): void {
    const { clock, patience, timeoutMs } = this;
    const watch = patience.watch(timeoutMs, () => request.failed(noAnswer(timeoutMs)));
    const send = (forMs: number): void => {
      const sentAt = clock.now();
      const deadline = Math.floor((sentAt + this.offsetMs + forMs) * 1000);
      this.commands.sentinelDecide(request.keys.length, request.keys, deadline, request.json).then(
        (reply) => {
          if (!patience.isRunning(watch)) return;
          this.learnTime(reply, sentAt);
          // Too late by Redis's clock and not by ours: this process stalled, or that clock has jumped.
          if (reply[1] === 0) return send(patience.leftMs(watch));
          patience.end(watch);
          request.answered(reply);
        },
        (error: Error) => patience.end(watch) && request.failed(error),
      );
    };
    send(timeoutMs);
  }

  async presence(
    key: string,
    instance: string,
    forMs: number,
  ): Promise<{ wasMissing: boolean; count: number }> {
    const sentAt = this.clock.now();
    const reply = await this.commands.sentinelPresence(1, [key], instance, forMs);
    this.learnTime(reply, sentAt);
    return { wasMissing: reply[1] === 1, count: reply[2] as number };
  }

  /** Redis read its clock at some time between the sending and now. */
  private learnTime(reply: Reply, sentAt: number): void {
    // A client with `stringNumbers` gives integers as text.
    if (typeof reply[0] === 'string')
      reply.forEach((value, i) => typeof value === 'string' && (reply[i] = Number(value)));
    const redisMs = reply[0] / 1000;
    const least = redisMs - this.clock.now();
    if (least > this.offsetMs || this.offsetMs > redisMs - sentAt) this.offsetMs = least;
  }
}

export function noAnswer(afterMs: number): Error {
  return new Error(`no answer in ${afterMs} ms`);
}
