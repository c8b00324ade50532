import { quote } from '../core/rules/problems.js';
import type { RuleKind } from '../core/rules/schemas.js';
import type { Sentinel } from '../core/sentinel.js';
import type { History } from '../core/statistics/history.js';
import { parseText } from '../sources/syntax.js';
import { PROTOCOL_VERSION } from './heartbeat.js';
import { RuleExchange } from './rule-exchange.js';
import { metricLines, nodeTree, resourceNodes } from './traffic-reports.js';

export interface Command {
  readonly desc: string;
  readonly writes?: boolean;
  /** Text is sent as it is, and anything else as JSON. To refuse, it throws. */
  run(parameters: URLSearchParams): unknown;
}

const TYPES = ['flow', 'degrade', 'authority', 'system'] as const;
const NO_CLUSTER = { mode: -1, lastModified: 0, clientAvailable: false, serverAvailable: false };

/** The commands of Java Sentinel's transport that the dashboard uses, by name. */
export function commandsFor(sentinel: Sentinel, history: History, readOnly: boolean): Map<string, Command> {
  const exchange = new RuleExchange(sentinel);
  const write = async (kind: RuleKind, parameters: URLSearchParams): Promise<string> => {
    if (readOnly) throw new Error('This service does not take changes from the dashboard');
    const rules = await parseText(parameters.get('data') ?? '', 'json');
    if (!Array.isArray(rules)) throw new Error('data must be a JSON list of rules');
    exchange.accept(kind, rules);
    return 'success';
  };

  const commands: Record<string, Command> = {
    getRules: { desc: 'The rules of a type', run: (parameters) => exchange.show(typeIn(parameters)) },
    setRules: {
      desc: 'Change the rules of a type',
      writes: true,
      run: (parameters) => write(typeIn(parameters), parameters),
    },
    getParamFlowRules: { desc: 'The hot-parameter rules', run: () => exchange.show('paramFlow') },
    setParamFlowRules: {
      desc: 'Change the hot-parameter rules',
      writes: true,
      run: (parameters) => write('paramFlow', parameters),
    },
    metric: {
      desc: 'Traffic by resource and second',
      run: (parameters) =>
        metricLines(history, {
          startMs: wholeNumberIn(parameters, 'startTime') ?? 0,
          endMs: wholeNumberIn(parameters, 'endTime'),
          maxLines: wholeNumberIn(parameters, 'maxLines'),
          resource: parameters.get('identity') || undefined,
        }),
    },
    jsonTree: { desc: 'The resources as a tree', run: () => nodeTree(sentinel, history) },
    clusterNode: {
      desc: 'The resources as a list',
      run: (parameters) =>
        resourceNodes(sentinel, history).filter(
          ({ oneMinuteTotal }) => oneMinuteTotal > 0 || parameters.get('type')?.toLowerCase() !== 'notzero',
        ),
    },
    getClusterMode: { desc: 'Says that there is no token client or server', run: () => NO_CLUSTER },
    version: { desc: 'The version of the protocol', run: () => PROTOCOL_VERSION },
    api: {
      desc: 'These commands',
      run: () => Object.entries(commands).map(([name, { desc }]) => ({ url: `/${name}`, desc })),
    },
  };
  return new Map(Object.entries(commands));
}

function typeIn(parameters: URLSearchParams): RuleKind {
  const given = parameters.get('type');
  const type = TYPES.find((known) => known === given?.toLowerCase());
  if (type === undefined) throw new Error(`type must be one of ${TYPES.join(', ')}, got ${quote(given)}`);
  return type;
}

function wholeNumberIn(parameters: URLSearchParams, name: string): number | undefined {
  const given = parameters.get(name);
  if (!given) return undefined;
  if (!/^\d{1,19}$/.test(given)) throw new Error(`${name} must be a whole number, got ${quote(given)}`);
  return Number(given);
}
