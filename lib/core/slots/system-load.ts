import type { Call, Hold } from '../call.js';
import type { Engine } from '../engine.js';
import { Peak } from '../signals/peak.js';
import { Geometry } from '../statistics/geometry.js';
import { SlidingWindow } from '../statistics/sliding-window.js';

const PERIOD_MS = 1000;
/** A period ends only when a call comes, so nothing is forgotten while the process is idle. */
const PERIODS_REMEMBERED = 60;
/** The mean of fewer calls may be that of the quick routes alone. */
const FEWEST_FOR_A_MEAN = 30;
/** A call that stays unanswered for longer is a long poll or has hung, and must not keep others out for ever. */
const BACKLOG = new Geometry(10_000, 20);

/**
 * The load average is the whole host's, so a high one refuses only the unanswered calls beyond what this process
 * has shown that it can carry (Little's law, as in TCP BBR):
 *
 *     carried = best throughput × best mean response time, each over the last minute of traffic
 *     room    = carried + 3 √carried, since calls arrive unevenly
 */
export class LoadShedder {
  private readonly unanswered = new SlidingWindow();
  private readonly throughput = new Peak();
  /** The inverse of the mean response time. */
  private readonly speed = new Peak();
  private load = 0;
  private room = 1;
  private periods = 0;
  private periodBeganAt = -Infinity;
  private answeredInPeriod = 0;
  private sample = { calls: 0, totalMs: 0 };

  constructor(private readonly engine: Engine) {}

  admits({ now, options }: Call, limit: number): boolean {
    if (now - this.periodBeganAt >= PERIOD_MS) this.endPeriod(now);
    const room = this.room * (options.prioritized ? 2 : 1);
    return this.load <= limit || this.unanswered.sum(now, BACKLOG) <= room;
  }

  /** For one call. A stream is answered by its first value. */
  newHold(): Hold {
    let answered = false;
    const leave = ({ now }: Call): void => this.unanswered.remove(1, now, this.engine.clock.now(), BACKLOG);
    const answer = (call: Call): void => {
      if (answered) return;
      answered = true;
      leave(call);
      this.answeredInPeriod++;
      this.sample.calls++;
      this.sample.totalMs += call.responseMs;
    };
    const commit = ({ now }: Call): void => this.unanswered.add(1, now, now, BACKLOG);
    return { commit, respond: answer, exit: answer, abandon: leave };
  }

  private endPeriod(now: number): void {
    const { throughput, speed, sample } = this;
    const period = ++this.periods;
    const sampleSpeed = sample.calls / sample.totalMs;
    throughput.add(this.answeredInPeriod / (now - this.periodBeganAt), period);
    if (sample.calls >= FEWEST_FOR_A_MEAN) {
      speed.add(sampleSpeed, period);
      this.sample = { calls: 0, totalMs: 0 };
    }
    const since = period - PERIODS_REMEMBERED;
    const carried = throughput.after(since) / (speed.after(since) || sampleSpeed || Infinity);
    this.room = Math.max(1, carried + 3 * Math.sqrt(carried));
    this.load = this.engine.source.load();
    this.periodBeganAt = now;
    this.answeredInPeriod = 0;
  }
}
