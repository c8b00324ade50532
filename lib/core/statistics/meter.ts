import { SlidingWindow } from './sliding-window.js';

/** What limits read about one stream of calls: a resource's, an origin's, a context's, a key's, or all inbound ones. */
export class Meter extends SlidingWindow {
  /** Calls that are running or waiting to. */
  inFlight = 0;
}
