import type { Entry } from './entry.js';
import { Reporter } from './events.js';
import { Roster } from './roster.js';
import type { Settings } from './settings.js';
import { EventLoop } from './signals/event-loop.js';
import { thisProcess, type SignalSource } from './signals/source.js';
import { Geometry } from './statistics/geometry.js';
import { Meter } from './statistics/meter.js';
import type { Clock } from './time/clock.js';

/** The state that all of one `Sentinel`'s parts share. */
export class Engine {
  readonly reporter = new Reporter();
  /** All inbound calls together. */
  readonly inbound = new Meter();
  /** The shape of the window that `inbound` and each resource keep. */
  readonly second: Geometry;
  /** Calls that are admitted and have not started. */
  readonly waiting = new Roster<Entry>();
  readonly source: SignalSource;
  readonly loop: EventLoop;
  closed = false;

  constructor(
    readonly clock: Clock,
    readonly settings: Settings,
  ) {
    this.second = new Geometry(1000, settings.sampleCount);
    this.source = { ...thisProcess, ...settings.signals };
    this.loop = new EventLoop(clock, this.source);
  }
}
