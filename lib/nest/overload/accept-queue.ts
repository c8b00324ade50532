import type { Server, Socket } from 'node:net';
import type { Sentinel } from '../../core/sentinel.js';
import type { Engine } from '../../core/engine.js';
import type { OuterQueue } from '../../core/signals/event-loop.js';
import { Probe } from './probe.js';

/** A loop that has slept this long between two connections had none waiting. */
const SLEEP_MS = 2;
/** Connections must keep coming for this share of the limit before a probe is sent, and between probes. */
const SPACING = 0.25;
const MOST_PROBES = 8;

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
  const limits = rules.spanning.flatMap(({ kind, rule }) =>
    kind === 'system' ? (rule.maxQueueDelayMs ?? []) : [],
  );
  return Math.min(...limits);
}

/**
 * Node accepts one connection in each turn of its loop, so the kernel's queue of them can be seconds old while every
 * turn is short. Nothing tells its age, but it is first in, first out: whatever is accepted while our own probe is
 * still in the queue has waited longer than the probe.
 */
class AcceptQueue implements OuterQueue {
  /** Oldest first. */
  private probes: Probe[] = [];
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
    const probe = this.probes.find(({ queued }) => queued);
    if (!probe || this.sleptMs(now, this.engine.source.loopBusyMs()) > this.spacingMs) return 0;
    return this.acceptedAt - probe.sentAt;
  }

  stop(): void {
    const { loop } = this.engine;
    loop.outerQueues = loop.outerQueues.filter((queue) => queue !== this);
    this.server.off('connection', this.accepted);
    this.withdrawProbes();
  }

  private readonly accepted = (socket: Socket): void => {
    const { clock, source, loop } = this.engine;
    const now = clock.now();
    const busyMs = source.loopBusyMs();
    const { spacingMs } = this;
    const sleptMs = this.sleptMs(now, busyMs);
    // A cluster's worker sleeps a little before each hand-over, however long the primary's queue.
    if (sleptMs > spacingMs) this.withdrawProbes();
    if (sleptMs > SLEEP_MS && !this.probes.some(({ queued }) => queued)) {
      // After a long turn there is no telling how many came in behind this one.
      this.nextProbeAt = loop.recentDelayMs(now) > spacingMs ? now : now + spacingMs;
    }
    this.acceptedAt = now;
    this.busyMsAtAccept = busyMs;

    // Probes that one has overtaken are not in the queue: they were lost, or went to a worker that has stalled.
    const arrived = this.probes.findIndex((probe) => probe.arrivedAs(socket)) + 1;
    this.withdrawProbes(arrived);
    if (this.probes.length > 0) this.probes = this.probes.filter((probe) => probe.waitsOn());
    if (arrived > 0 || now < this.nextProbeAt || this.probes.length >= MOST_PROBES) return;
    const probe = Probe.send(this.server, socket, now);
    if (probe) this.probes.push(probe);
    this.nextProbeAt = now + spacingMs;
  };

  private get spacingMs(): number {
    return Math.max(SPACING * this.limitMs, SLEEP_MS);
  }

  private withdrawProbes(oldest = this.probes.length): void {
    for (const probe of this.probes.splice(0, oldest)) probe.withdraw();
  }

  /** Since the last connection was accepted. */
  private sleptMs(now: number, busyMs: number): number {
    return now - this.acceptedAt - (busyMs - this.busyMsAtAccept);
  }
}
