import type { BreakerState } from '../../core/events.js';
import { groupBy } from '../../core/rules/listed-rule.js';
import { mergeTallies } from '../../core/statistics/tallies.js';
import type { Tally } from '../../core/statistics/tally-table.js';
import { addTraffic, noTraffic, responseTimes, type Traffic } from '../../core/statistics/traffic.js';
import type {
  CallerLists,
  Figures,
  InstanceStatus,
  ResourceBreakers,
  ResourceFigures,
  SecondFigures,
  TreeCall,
} from '../api-types.js';
import type { Content } from '../edits/edits.js';
import type { RedisFleet } from '../fleet/redis-fleet.js';
import type { LocalView, Question } from './local-view.js';
import { asRuleRefusals } from './refusals.js';

const TALLIES_SHOWN = 50;
/** How long a second is held back for an instance that has not sampled it yet. */
const MOST_LAG_MS = 2000;
const WORST_FIRST: readonly BreakerState[] = ['open', 'half-open', 'closed'];

/** Asks every instance, this one included, and adds up their answers. */
export class FleetView {
  constructor(
    private readonly local: LocalView,
    private readonly fleet: RedisFleet | undefined,
  ) {}

  async answering(): Promise<number> {
    return (await this.ask('presence')).length;
  }

  async instances(): Promise<InstanceStatus[]> {
    return (await this.ask('status')).sort((a, b) => a.id.localeCompare(b.id));
  }

  async resources(): Promise<ResourceFigures[]> {
    const answers = await this.ask('resources');
    const seconds = Math.max(1, ...answers.map((answer) => answer.seconds));
    const byName = groupBy(
      answers.flatMap(({ resources }) => resources),
      ({ name }) => name,
    );
    return [...byName].map(([name, parts]) => ({
      name,
      ...figuresOf(sum(parts.map(({ traffic }) => traffic)), seconds),
      inFlight: parts.reduce((total, { inFlight }) => total + inFlight, 0),
      hasRules: parts.some(({ hasRules }) => hasRules),
      breaker: WORST_FIRST.find((state) => parts.some(({ breakers }) => breakers.includes(state))) ?? null,
    }));
  }

  async traffic(resource: string | undefined, fromMs: number): Promise<SecondFigures[]> {
    const answers = await this.ask('traffic', { resource, fromMs });
    const ends = answers.flatMap((seconds) => seconds.at(-1)?.atMs ?? []);
    const lastMs = Math.max(Math.min(...ends), (ends[0] ?? 0) - MOST_LAG_MS);
    const complete = answers.flat().filter(({ atMs }) => atMs <= lastMs);
    return [...groupBy(complete, ({ atMs }) => String(atMs))]
      .map(([atMs, parts]) => ({ atMs: Number(atMs), ...figuresOf(sum(parts), 1) }))
      .sort((a, b) => a.atMs - b.atMs);
  }

  async callers(resource: string | undefined): Promise<CallerLists> {
    const answers = await this.ask('callers', { resource });
    const top = (list: keyof CallerLists): Tally[] =>
      mergeTallies(answers.flatMap((answer) => answer[list])).slice(0, TALLIES_SHOWN);
    return { origins: top('origins'), keys: top('keys'), refusals: top('refusals').map(asRuleRefusals) };
  }

  async tree(): Promise<TreeCall[]> {
    const calls = mergeTallies((await this.ask('tree')).flat());
    return calls.map(({ name, ...call }) => ({ context: name, ...call }));
  }

  /** Includes a forced resource whose rule has gone, since the force would return with the rule. */
  async breakers(forced: Content['breakers'], wanted: string | undefined): Promise<ResourceBreakers[]> {
    const byResource = groupBy(
      (await this.ask('breakers', { resource: wanted })).flat(),
      ({ resource }) => resource,
    );
    const states = new Map(
      forced
        .filter(({ resource }) => wanted === undefined || resource === wanted)
        .map(({ resource, state }) => [resource, state]),
    );
    return [...new Set([...byResource.keys(), ...states.keys()])].map((resource) => {
      const byRule = groupBy(byResource.get(resource) ?? [], ({ rule }) => JSON.stringify(rule));
      const breakers = [...byRule.values()].map((parts) => {
        const instances = { closed: 0, open: 0, 'half-open': 0 };
        for (const { state } of parts) instances[state]++;
        return { rule: parts[0]!.rule, instances };
      });
      return { resource, forced: states.get(resource) ?? null, breakers };
    });
  }

  private async ask<About extends Question['about']>(
    about: About,
    details?: Omit<Question, 'about'>,
  ): Promise<ReturnType<LocalView[About]>[]> {
    const question = { about, ...details };
    const answers = [this.local.answer(question), ...((await this.fleet?.ask(question)) ?? [])];
    return answers as ReturnType<LocalView[About]>[];
  }
}

function sum(parts: readonly (Traffic | undefined)[]): Traffic {
  return parts.reduce<Traffic>((total, part) => (part ? addTraffic(total, part) : total), noTraffic());
}

function figuresOf(traffic: Traffic, seconds: number): Figures {
  const { meanMs, p50Ms, p99Ms } = responseTimes(traffic);
  return {
    passed: rounded(traffic.passed / seconds),
    refused: rounded(traffic.refused / seconds),
    queued: rounded(traffic.queued / seconds),
    errors: rounded(traffic.errors / seconds),
    dryRunRefused: rounded(traffic.dryRunRefused / seconds),
    meanMs: meanMs && rounded(meanMs),
    p50Ms: p50Ms && rounded(p50Ms),
    p99Ms: p99Ms && rounded(p99Ms),
  };
}

function rounded(value: number): number {
  return Math.round(value * 100) / 100;
}
