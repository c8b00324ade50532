import fc from 'fast-check';
import { PLATFORMS } from '../support/app';
import { limitOf, startConsole } from './console-app';

const ADDRESSES = [
  'rules',
  'rules/check',
  'rules/layers',
  'breakers',
  'traffic',
  'callers',
  'constructor',
  '__proto__',
  '',
  'rules/x',
];
const KINDS = ['flow', 'paramFlow', 'degrade', 'authority', 'system'];
const FIELDS = [
  'grade',
  'key',
  'regex',
  'limitApp',
  'timeWindow',
  'qps',
  'strategy',
  'paramFlowItemList',
  'clusterConfig',
  '__proto__',
  'rule',
];

const value = fc.oneof(
  fc.jsonValue({ maxDepth: 2 }),
  fc.constantFrom(0, 1, -1, 1e308, '*', '(', 'stock', true, '\ud800'),
);
const rule = fc
  .tuple(
    fc.record({ resource: value, count: value }),
    fc.dictionary(fc.constantFrom(...FIELDS), value, { maxKeys: 2 }),
  )
  .map(([usual, others]) => ({ ...usual, ...others }));
const json = fc.oneof(
  fc.jsonValue(),
  fc.dictionary(fc.constantFrom(...KINDS), fc.array(rule, { maxLength: 2 }), { maxKeys: 2 }),
  fc.record({ kind: fc.constantFrom(...KINDS, 'toString'), rule }),
  fc.record({ resource: value, state: fc.constantFrom('open', 'auto', 'ajar', 1) }),
);
const request = fc.record({
  method: fc.constantFrom('GET', 'PUT', 'PUT', 'POST', 'DELETE'),
  address: fc.oneof(fc.constant('rules'), fc.constantFrom(...ADDRESSES)),
  query: fc.dictionary(fc.constantFrom('resource', 'from', '__proto__'), fc.string({ unit: 'binary' })),
  body: fc
    .tuple(json, fc.option(fc.nat(40), { freq: 2 }), fc.boolean())
    .map(([each, end, isCut]) => JSON.stringify(each).slice(0, isCut ? (end ?? undefined) : undefined)),
  ifMatch: fc.constantFrom('*', '*', '*', '"stale"', ','),
});

describe.each(PLATFORMS)('bad input to the console’s API on %s', (platform) => {
  it('gets a clear refusal, and changes nothing', async () => {
    const app = await startConsole({ platform });
    const statuses = new Set<number>();
    const property = fc.asyncProperty(request, async ({ method, address, query, body, ifMatch }) => {
      const before = await app.read('changes');
      const path = `${address}?${new URLSearchParams(Object.entries(query))}`;
      const reply = await app.send(method, path, method === 'GET' ? undefined : body, {
        'if-match': ifMatch,
      });
      statuses.add(reply.status);
      if (reply.status === 200) {
        // What was saved must read back as itself, or another instance could not open it.
        const saved = await app.read('rules');
        expect((await app.putRules(saved)).body).toEqual(saved);
        return;
      }
      expect(reply.body).toMatchObject({ statusCode: reply.status, message: expect.stringMatching(/\w/) });
      expect(await app.read('changes')).toEqual(before);
    });
    await fc.assert(property, { seed: 6, numRuns: 300 });
    expect([...statuses].sort()).toEqual([200, 400, 404, 405, 412]);
  });

  it.each([
    ['no body', ''],
    ['null', 'null'],
    ['a list', '[]'],
    ['a misspelt kind', '{"flows":[]}'],
    ['deep nesting', `{"flow":[${'['.repeat(100_000)}${']'.repeat(100_000)}]}`],
    ['too many rules', JSON.stringify({ flow: new Array(20_001).fill(limitOf(1).flow[0]) })],
  ])('keeps the edits when sent %s', async (_name, body) => {
    const app = await startConsole({ platform });
    await app.putRules(limitOf(7));
    expect((await app.putRules(body)).status).toBe(400);
    expect(app.limits()).toEqual([7]);
  });
});
