import { setImmediate as nextTurn } from 'node:timers/promises';
import { Sentinel, type CallOptions, type SentinelOptions, type SystemRule } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';

/** A clock and a set of signals for a process whose time passes only when a test spends it. */
export class Machine extends ManualClock {
  cores = 16;
  load = 0;
  files: Record<string, string> = {};
  private spentMs = 0;
  private cpuMs = 0;
  private busyMs = 0;

  readonly signals = {
    cpuTimeMs: jest.fn(() => this.cpuMs),
    loopBusyMs: jest.fn(() => this.busyMs),
    cores: jest.fn(() => this.cores),
    load: jest.fn(() => this.load),
    readFile: jest.fn((path: string) => this.files[path]),
  };

  override now(): number {
    return super.now() + this.spentMs;
  }

  /** Holds the event loop. */
  work(ms: number): void {
    this.pass(ms, { cpuMs: ms, busyMs: ms });
  }

  pass(ms: number, { cpuMs = 0, busyMs = 0 } = {}): void {
    this.spentMs += ms;
    this.cpuMs += cpuMs;
    this.busyMs += busyMs;
  }

  /** Ends this turn of the event loop, and sleeps. */
  async turn(sleepMs = 0): Promise<void> {
    await nextTurn();
    this.pass(sleepMs);
  }
}

export function setUp(system: SystemRule[], options?: SentinelOptions) {
  const machine = new Machine();
  const sentinel = new Sentinel({ clock: machine, signals: machine.signals, ...options });
  sentinel.loadRules({ system });

  /** Makes an inbound call that, if it is admitted, holds the loop for `workMs`. */
  const call = (workMs = 0, callOptions?: CallOptions): boolean => {
    const entry = sentinel.enter('route', { inbound: true, ...callOptions });
    if (!entry.admitted) return false;
    machine.work(workMs);
    entry.exit();
    return true;
  };
  return { machine, sentinel, call };
}

export function admittedOf(count: number, call: (index: number) => boolean): number {
  return Array.from({ length: count }, (_, index) => call(index)).filter(Boolean).length;
}
