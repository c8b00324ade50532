import { byName, ORIGIN, RULE_CASES, ruleCases, timer } from '../support/index.js';
import { enterAndExit, sentinelWith } from './steps.js';

const names = { resource: 'orders', entrance: 'checkout', other: 'refunds' };
const request = { ip: '192.0.2.1' };

export const { prepare, round } = timer(
  byName(RULE_CASES, (name) => () => {
    const sentinel = sentinelWith(ruleCases[name](names));
    const args = [name === 'per argument' ? '42' : request];
    const options = { origin: ORIGIN, context: names.entrance, inbound: true, args };
    return () => enterAndExit(sentinel, names.resource, options);
  }),
);
