import type { Call } from '../call.js';
import type { Engine } from '../engine.js';
import { Peak } from '../signals/peak.js';
import { Throttle } from '../signals/throttle.js';
import { COST_MEMORY_MS, WorkAhead } from '../signals/work-ahead.js';

const SHORTEST_PERIOD_MS = 50;
/** Fewer calls than this in a period are not what made its turns long. */
const FEWEST_TO_BLAME = 8;
/** Nor are calls that would each have had to cost this many times the most that they lately did. */
const COST_SLACK = 2;
/** How far the rate is set above what was served when turns are short, and below it when they are twice the limit. */
const GAIN = 0.25;
/** One turn may admit work for this share of the limit, as an async call waits through two turns or more. */
const BURST_SHARE = 0.5;
/** In a period that is busier or has longer turns than this, a background job may pass for the calls' cost. */
const CALM = { busyShare: 0.95, turnShare: 0.25 };

/**
 * Refuses a call that is known to have waited longer than the limit, or twice as long if it is prioritized.
 *
 * That alone bounds the work done as calls are read, but not the work that follows an `await`: a whole batch is
 * admitted in no time, and stretches a later turn. So once turns grow longer than the limit, calls are also held
 * to the rate that the loop has been getting through. A sudden overload multiplies each turn's length before that
 * rate is known, so the work that admitted calls have ahead of them is also held to about one period.
 */
export class QueueDelayShedder {
  private readonly throttle: Throttle;
  private readonly workAhead: WorkAhead;
  private readonly msPerCall = new Peak();
  private servedBefore = 0;
  private periodBeganAt = -Infinity;
  private busyMsBeforePeriod = 0;

  constructor(
    private readonly engine: Engine,
    private readonly dryRun: boolean,
  ) {
    this.throttle = new Throttle(dryRun);
    this.workAhead = new WorkAhead(engine.loop);
  }

  admits(call: Call, limitMs: number): boolean {
    const { throttle, workAhead } = this;
    const { loop } = this.engine;
    const { now } = call;
    const delayMs = loop.arrive(now);
    const periodMs = Math.max(limitMs, SHORTEST_PERIOD_MS);
    // Periods are whole turns, so that each holds both a batch and the work that came of it.
    if (now - this.periodBeganAt >= periodMs && loop.batchBeganAt! > this.periodBeganAt + periodMs / 2)
      this.endPeriod(now, periodMs);
    const patience = call.options.prioritized ? 2 : 1;
    const isCrowded = workAhead.delayMs(now, periodMs) > patience * periodMs;
    const admitted =
      delayMs <= patience * limitMs && (isCrowded ? throttle.refuse(now) : throttle.admits(call));
    if (admitted) loop.admittedAt = now;
    if (admitted || this.dryRun) workAhead.addCall();
    return admitted;
  }

  private endPeriod(now: number, periodMs: number): void {
    const { throttle } = this;
    const { loop, source } = this.engine;
    const busyMs = source.loopBusyMs() - this.busyMsBeforePeriod;
    const busyShare = Math.min(1, busyMs / (now - this.periodBeganAt));
    const strain = loop.strain.after(this.periodBeganAt) / periodMs;
    const factor = (1 + GAIN * (1 - Math.min(strain, 2))) / busyShare;
    const blameless = throttle.open && !this.callsExplain(busyMs);
    this.msPerCall.add(busyMs / Math.max(throttle.served, 1), now);
    const turnShare = Math.max(loop.lengths.after(this.periodBeganAt), now - loop.batchBeganAt!) / periodMs;
    const isCalm = throttle.open && busyShare < CALM.busyShare && turnShare < CALM.turnShare;
    this.workAhead.learn(isCalm && throttle.served >= FEWEST_TO_BLAME ? throttle.served / busyMs : 0, now);
    this.servedBefore = throttle.served;
    throttle.steer(blameless ? Infinity : factor, BURST_SHARE * periodMs, now);
    this.periodBeganAt = now;
    this.busyMsBeforePeriod += busyMs;
  }

  /** Whether this period's calls, and those that the last one may have left unfinished, can have taken so long. */
  private callsExplain(busyMs: number): boolean {
    const { served } = this.throttle;
    const usualMs = this.msPerCall.after(this.periodBeganAt - COST_MEMORY_MS) || Infinity;
    return served >= FEWEST_TO_BLAME && busyMs <= COST_SLACK * usualMs * (served + this.servedBefore);
  }
}
