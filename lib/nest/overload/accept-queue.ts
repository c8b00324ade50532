import type { Server, Socket } from 'node:net';
import type { Sentinel } from '../../core/sentinel.js';
import type { Engine } from '../../core/engine.js';
import type { OuterQueue } from '../../core/signals/event-loop.js';
import { Probe } from './probe.js';

/** A loop that has slept this long had no connection waiting. A cluster's primary hands one over in less. */
const SLEEP_MS = 2;
/** Connections must keep coming for this share of the limit before a probe is sent, and between probes. */
const PATIENCE = 0.2;

/**
 * Lets `maxQueueDelayMs` rules see the connections that wait for `server` to accept them. While there is no such
 * rule it does not listen to the server. Returns the function that stops it.
 */
export function watchAcceptQueue(sentinel: Sentinel, server: Server): () => void {
  let queue: AcceptQueue | undefined;
  const follow = (limitMs: number): void => {
    if (limitMs === (queue?.limitMs ?? Infinity)) return;
    queue?.stop();
    queue = limitMs === Infinity ? undefined : new AcceptQueue(sentinel.engine, server, limitMs);
  };
  const notices = sentinel.notices.subscribe(({ type }) => {
    if (type === 'rules') follow(lowestLimitMs(sentinel));
  });
  follow(lowestLimitMs(sentinel));

  return () => {
    notices.unsubscribe();
    follow(Infinity);
  };
}

function lowestLimitMs({ rules }: Sentinel): number {
  const limits = rules.spanning.flatMap(
    ({ kind, rule }) => (kind === 'system' && rule.maxQueueDelayMs) || [],
  );
  return Math.min(...limits);
}

/**
 * Node accepts one connection in each turn of its loop, so the kernel's queue of them can be seconds old while every
 * turn is short. Nothing tells its age, but it is first in, first out: whatever is accepted while our own probe is
 * still in the queue has waited longer than the probe.
 */
class AcceptQueue implements OuterQueue {
  private probe: Probe | undefined;
  private nextProbeAt = 0;
  private acceptedAt = -Infinity;
  private busyMsAtAccept = 0;

  constructor(
    private readonly engine: Engine,
    private readonly server: Server,
    readonly limitMs: number,
  ) {
    server.on('connection', this.accepted);
    engine.loop.outerQueues = [...engine.loop.outerQueues, this];
  }

  delayMs(now: number): number {
    const { probe } = this;
    if (!probe?.queued || this.hasSlept(now, this.engine.source.loopBusyMs())) return 0;
    return this.acceptedAt - probe.sentAt;
  }

  stop(): void {
    const { loop } = this.engine;
    loop.outerQueues = loop.outerQueues.filter((queue) => queue !== this);
    this.server.off('connection', this.accepted);
    this.probe?.withdraw();
  }

  private readonly accepted = (socket: Socket): void => {
    const now = this.engine.clock.now();
    const busyMs = this.engine.source.loopBusyMs();
    const wasEmpty = this.hasSlept(now, busyMs);
    this.acceptedAt = now;
    this.busyMsAtAccept = busyMs;

    if (wasEmpty) {
      this.probe?.withdraw();
      this.nextProbeAt = now + PATIENCE * this.limitMs;
    } else if (this.probe?.arrivedAs(socket)) {
      this.probe.withdraw();
    } else if (!this.probe?.waitsOn() && now >= this.nextProbeAt) {
      this.probe = Probe.send(this.server, socket, now);
      this.nextProbeAt = now + PATIENCE * this.limitMs;
    }
  };

  private hasSlept(now: number, busyMs: number): boolean {
    return now - this.acceptedAt - (busyMs - this.busyMsAtAccept) > SLEEP_MS;
  }
}
