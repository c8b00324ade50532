import type { Clock } from '../core/time/clock.js';
import type { BinaryScript } from './binary-script.js';
import type { Connection, RedisClient } from './connection.js';
import { DECIDE } from './lua/decide.js';
import { PRESENCE } from './lua/presence.js';
import { DOUBLE } from './lua/wire.js';
import type { Patience } from './patience.js';

interface Commands {
  sentinelPresence(keyCount: 1, key: string, instance: string, forMs: number): Promise<(number | string)[]>;
}

/** Runs the Lua scripts, and learns Redis's time from their replies. */
export class Scripts {
  private readonly commands: Commands;
  private readonly runDecide: BinaryScript;
  /** Redis's time less ours, and never more than it really is. */
  private offsetMs = -Infinity;

  constructor(
    connection: Connection,
    private readonly clock: Clock,
    private readonly patience: Patience,
    private readonly timeoutMs: number,
  ) {
    const { client } = connection;
    this.runDecide = connection.binaryScript('sentinelDecide', DECIDE);
    client.defineCommand('sentinelPresence', { lua: PRESENCE });
    this.commands = client as RedisClient & Commands;
  }

  /** A time by Redis's clock, by ours. It is never too early. */
  localTime(redisMs: number): number {
    return redisMs - this.offsetMs;
  }

  /**
   * Calls exactly one of `answered` and `failed`. The script does nothing once the time-out has passed, so a server
   * that thaws runs no backlog.
   */
  decide(
    keys: string[],
    request: Buffer,
    answered: (reply: Buffer) => void,
    failed: (error: Error) => void,
  ): void {
    const { clock, patience, timeoutMs } = this;
    const send = (forMs: number): void => {
      const sentAt = clock.now();
      request.writeDoubleLE(sentAt + this.offsetMs + forMs);
      this.runDecide(keys, request).then(
        (reply) => {
          if (!patience.isRunning(watch)) return;
          this.learnTime(reply.readDoubleLE(), sentAt);
          // Too late by Redis's clock and not by ours: this process stalled, or that clock has jumped.
          if (reply.readDoubleLE(DOUBLE) === 0) return send(patience.leftMs(watch));
          patience.end(watch);
          answered(reply);
        },
        (error: Error) => patience.end(watch) && failed(error),
      );
    };
    send(timeoutMs);
    const watch = patience.watch(timeoutMs, () => failed(noAnswer(timeoutMs)));
  }

  async presence(
    key: string,
    instance: string,
    forMs: number,
  ): Promise<{ wasMissing: boolean; count: number }> {
    const sentAt = this.clock.now();
    // A client with `stringNumbers` gives integers as text.
    const [micros, missing, count] = (await this.commands.sentinelPresence(1, key, instance, forMs)).map(
      Number,
    );
    this.learnTime(micros! / 1000, sentAt);
    return { wasMissing: missing === 1, count: count! };
  }

  /** Redis read its clock at some time between the sending and now. */
  private learnTime(redisMs: number, sentAt: number): void {
    const least = redisMs - this.clock.now();
    if (least > this.offsetMs || this.offsetMs > redisMs - sentAt) this.offsetMs = least;
  }
}

export function noAnswer(afterMs: number): Error {
  return new Error(`no answer in ${afterMs} ms`);
}
