import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import fc from 'fast-check';
import { InvalidRulesError } from 'nestjs-sentinel/core';
import { firstValueFrom, of, startWith, Subject } from 'rxjs';
import { RULE_KINDS, ruleSchemas } from '../../lib/core/rules/schemas.js';
import { isError } from '../../lib/sources/rule-source.js';
import { textSource } from '../../lib/sources/text-source.js';
import { FIXTURES, flow, following } from './support.js';

const RUNS = { seed: 5, numRuns: 1500 };
const TEXT_REFUSAL = /^(not valid (JSON|YAML)|empty|holds (no rules|several)|a bare list|larger than)/;

const hostileKey = fc.constantFrom('__proto__', 'toString', 'valueOf', 'constructor', 'rule', 'a\nb', '');
const junk = fc.oneof(
  fc.anything({ key: hostileKey, withNullPrototype: true, withBigInt: true, withMap: true, maxDepth: 2 }),
  fc.constantFrom(-1, 0, 1, 2, 0.5, NaN, Infinity, '1', 'queue', 'true', '*', '(', 'line\nbreak'),
);

const spoiltRuleSet = fc.constantFrom(...RULE_KINDS).chain((kind) => {
  const field = fc.oneof(
    { weight: 5, arbitrary: fc.constantFrom(...Object.keys(ruleSchemas[kind].shape)) },
    hostileKey,
  );
  const good = {
    flow: { count: 1 },
    paramFlow: { count: 1, key: 'ip' },
    degrade: { count: 1, timeWindow: 1 },
    authority: { limitApp: 'a' },
    system: {},
  }[kind];
  return fc
    .dictionary(field, junk, { maxKeys: 3 })
    .map((fields) => ({ [kind]: [{ resource: 'r', ...good, ...fields }] }));
});

const damagedFile = fc
  .tuple(
    fc.constantFrom(...readdirSync(FIXTURES).map((name) => readFileSync(join(FIXTURES, name), 'utf8'))),
    fc.nat(500),
    fc.nat(500),
    fc.string({ unit: fc.constantFrom(...'{}[]:,"\'\\&*!|>%#-?\n\t\0 a1'), maxLength: 6 }),
  )
  .map(
    ([text, at, length, noise]) =>
      text.slice(0, at % text.length) +
      noise +
      text.slice((at % text.length) + (length % 3 ? length % 4 : length)),
  );

/** A refusal is ours and fits on a log line. The rules stay unless a new set is wholly good, and the engine works on. */
async function expectClearVerdicts(updates: fc.Arbitrary<any>, read: (input: any) => any = (input) => input) {
  const source = new Subject<any>();
  const { notices, limits, sentinel } = await following(source.pipe(startWith({})));
  const seen = new Set<string>();
  await fc.assert(
    fc.asyncProperty(updates, async (input) => {
      const update = await read(input);
      source.next(flow({ kept: 1 }));
      notices.length = 0;
      source.next(update);
      const faults = notices.filter(({ type }) => type === 'fault');
      for (const { message, error } of faults) {
        expect(message).toMatch(/^[^\n]{5,600}$/);
        if (!(error instanceof InvalidRulesError)) expect(message).toMatch(TEXT_REFUSAL);
      }
      if (isError(update)) expect(limits()).toEqual({ kept: 1 });
      else expect(notices.some(({ type }) => type === 'rules')).toBe(true);
      const entry = sentinel.enter('r', { args: [1] });
      if (entry.admitted) entry.exit();
      seen.add(faults.length > 0 ? 'refused' : 'applied');
    }),
    RUNS,
  );
  expect([...seen].sort()).toEqual(['applied', 'refused']);
}

describe('generated bad input', () => {
  it('as values is applied or clearly refused', () =>
    expectClearVerdicts(fc.oneof(junk, { weight: 4, arbitrary: spoiltRuleSet })));

  it.each(['json', 'yaml'] as const)('as %s text is applied or clearly refused', (format) =>
    expectClearVerdicts(
      fc.oneof(damagedFile, damagedFile, fc.string({ unit: 'binary' }), fc.json()),
      (text) => firstValueFrom(textSource(of(text), { format, kind: 'flow' })),
    ),
  );
});
