import { Sentinel, type RuleSet, type SentinelOptions } from 'nestjs-sentinel/core';
import { ManualClock } from 'nestjs-sentinel/testing';

/** A whole second, and large enough to have the rounding errors of real epoch times. */
export const START = 1_800_000_000_000;

/** An engine on a manual clock, with short ways to send it traffic. Calls go to the resource `api`. */
export function engineWith(rules: RuleSet, options: SentinelOptions = {}) {
  const clock = new ManualClock(START);
  const sentinel = new Sentinel({ clock, ...options });
  const events = [];
  sentinel.events.subscribe((event) => events.push(event));
  sentinel.loadRules(rules);

  const enter = ({ resource = 'api', ...call }: any = {}): any => sentinel.enter(resource, call);

  /** One call that ends as soon as it has started. Returns its entry or refusal. */
  const call = ({ outcome, ...rest }: any = {}) => {
    const decision = enter(rest);
    if (decision.running) decision.exit(outcome);
    else if (decision.admitted)
      clock.schedule(decision.startsAt, () => decision.start() && decision.exit(outcome));
    return decision;
  };

  /** Calls at one instant. Returns how many were admitted. */
  const burst = (calls: number, each?) =>
    Array.from({ length: calls }, () => call(each)).filter(isAdmitted).length;

  /** Evenly spaced calls. Returns how many started in each second. */
  const offer = async (perSecond: number, seconds: number, each?) => {
    const from = clock.now();
    const started = new Array(seconds).fill(0);
    for (let i = 0; i < perSecond * seconds; i++) {
      clock.schedule(from + (i * 1000) / perSecond, () => {
        const decision = call(each);
        const second = Math.floor((decision.startsAt - from) / 1000);
        if (decision.admitted && second < seconds) started[second]++;
      });
    }
    await clock.advance(seconds * 1000);
    return started;
  };

  const eventsOf = (type: string) => events.filter((event) => event.type === type);
  return { sentinel, clock, enter, call, burst, offer, eventsOf };
}

export const flow = (...rules): RuleSet => ({ flow: onApi(rules) });
export const paramFlow = (...rules): RuleSet => ({ paramFlow: onApi(rules) });
export const degrade = (...rules): RuleSet => ({ degrade: onApi(rules) });
export const authority = (...rules): RuleSet => ({ authority: onApi(rules) });

export const sum = (numbers: number[]) => numbers.reduce((a, b) => a + b, 0);
const onApi = (rules) => rules.map((rule) => ({ resource: 'api', ...rule }));
const isAdmitted = (decision) => decision.admitted;
