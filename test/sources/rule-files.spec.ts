import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileSource } from '../../lib/sources/index.js';
import { eventually, FIXTURES, following, tempFile } from './support.js';

const read = (name: string, content: string | Buffer, kind?: any) =>
  following(fileSource(tempFile(name, content), { kind }));

const WAYS_TO_SAVE: Record<string, (text: string) => string | Buffer> = {
  'as it is': (text) => text,
  'with a BOM': (text) => `\uFEFF${text}`,
  'with CRLF': (text) => text.replace(/\r?\n/g, '\r\n'),
  'with no final line break': (text) => text.trimEnd(),
  'as UTF-16': (text) => Buffer.from(`\uFEFF${text}`, 'utf16le'),
};

describe.each(Object.entries(WAYS_TO_SAVE))('a rule file saved %s', (_way, save) => {
  const load = (name: string, kind?: string) =>
    read(name, save(readFileSync(join(FIXTURES, name), 'utf8')), kind);

  it('reads what Java wrote as one local rule on each method of the path', async () => {
    const { sentinel, admitted, faults } = await load('flow-written-by-java.json', 'flow');
    expect(faults).toEqual([]);
    expect(sentinel.getRules().flow).toMatchObject([{ count: 3, clusterMode: false }]);
    expect([admitted('GET /stock/list', 9), admitted('POST /stock/list', 9)]).toEqual([3, 3]);
  });

  it('reads comments, trailing commas and numbers as text', async () => {
    const { admitted } = await load('flow-commented.json', 'flow');
    expect(admitted('POST /orders/:id/pay', 9)).toBe(4);
    expect(admitted('GET:http://stock.example/items', 9)).toBe(2);
  });

  it('reads an old degrade rule', async () => {
    const { sentinel } = await load('degrade-old-crlf.json', 'degrade');
    expect(sentinel.getRules().degrade).toMatchObject([
      { grade: 'slow-ratio', count: 250, timeWindow: 8, minRequestAmount: 5, statIntervalMs: 1000 },
    ]);
  });

  it('reads a hot-parameter rule that the dashboard nested', async () => {
    const { admitted } = await load('param-dashboard-export.json', 'paramFlow');
    const counts = ['milk', 41, '41', 'tea'].map((value) => admitted('product', 30, { args: [value] }));
    expect(counts).toEqual([6, 0, 0, 20]);
  });

  it('reads an allow list', async () => {
    const { admitted } = await load('authority.json', 'authority');
    const counts = ['ops', 'billing', 'web', undefined].map((origin) => admitted('admin', 1, { origin }));
    expect(counts).toEqual([1, 1, 0, 0]);
  });

  it('reads only the system field that is on', async () => {
    const { sentinel } = await load('system-dashboard-export.json', 'system');
    expect(sentinel.getRules().system).toEqual([{ qps: 900, dryRun: false, enabled: true }]);
  });

  it('reads all kinds from YAML', async () => {
    const { sentinel } = await load('all-kinds.yaml');
    expect(sentinel.getRules()).toMatchObject({
      flow: [{ controlBehavior: 'warm-up' }, { controlBehavior: 'queue', maxQueueingTimeMs: 2000 }],
      paramFlow: [{ key: 'body.email', count: 5, durationInSec: 900 }],
      degrade: [],
      system: [{ maxQueueDelayMs: 150 }],
    });
  });

  it('applies the good rule, and reports the others by resource and field', async () => {
    const { limits, faults } = await load('bad-flow-fields.json', 'flow');
    expect(limits()).toEqual({ b: 5 });
    expect(faults.map((fault) => /"(\w)": (\w+)/.exec(fault)!.slice(1).join(' '))).toEqual([
      'a controlBehavior',
      'c count',
      'c cuont',
      'd limitAp',
    ]);
  });

  it.each([
    ['bad-system-percent.json', 'system', /highestCpuUsage must be from 0 to 1/],
    ['bad-gateway-rule.json', 'flow', /gateway rule.*paramFlow rule with a key/],
    ['bad-go-dialect.json', 'flow', /Sentinel Go's format.*1 means queueing/],
    ['authority.json', undefined, /bare list.*set the kind option/],
  ])('reports %s (kind %s)', async (name, kind, message) => {
    const { sentinel, faults } = await load(name, kind);
    expect(faults).toEqual([expect.stringMatching(message)]);
    expect(Object.values(sentinel.getRules()).flat()).toEqual([]);
  });
});

describe('the rule reader', () => {
  it('unwraps an authority rule that the dashboard nested', async () => {
    const nested = [{ id: 1, app: 'shop', rule: { resource: 'admin', limitApp: 'ops', strategy: 1 } }];
    const { admitted } = await read('a.json', JSON.stringify(nested), 'authority');
    expect(['ops', 'web'].map((origin) => admitted('admin', 1, { origin }))).toEqual([0, 1]);
  });

  it('keeps YAML names that look like numbers or switches as they are written', async () => {
    const names = ['007', '1.10', '404', '12345678901234567890', 'true', 'no'];
    const lines = names.map((name) => `- { resource: ${name}, count: 2.0, dryRun: no }`);
    const { sentinel } = await read('a.yaml', lines.join('\n'), 'flow');
    expect(sentinel.getRules().flow).toMatchObject(
      names.map((resource) => ({ resource, count: 2, dryRun: false })),
    );
  });

  it('takes "default" and "other" in any letter case', async () => {
    const yaml = '[{ resource: a, count: 1, limitApp: DEFAULT }, { resource: b, count: 2, limitApp: Other }]';
    const { admitted } = await read('a.yaml', yaml, 'flow');
    expect([admitted('a', 9), admitted('b', 9, { origin: 'web' })]).toEqual([1, 2]);
  });

  it('says that a bare * in YAML needs quotes', async () => {
    const { faults } = await following(
      fileSource(tempFile('rules.yaml', 'flow:\n- resource: *\n  count: 5\n')),
    );
    expect(faults).toEqual([expect.stringMatching(/line 2.*put it in quotes/)]);
  });

  it('follows YAML anchors and merges', async () => {
    const yaml = '---\nflow:\n- &base { resource: a, count: 3 }\n- { <<: *base, resource: b }\n...\n';
    expect((await read('a.yml', yaml)).limits()).toEqual({ a: 3, b: 3 });
  });

  const override = (item: string) =>
    `{"paramFlow":[{"resource":"a","paramIdx":0,"count":1,"paramFlowItemList":[${item}]}]}`;
  const bomb = Array.from({ length: 12 }, (_, i) => `k${i + 1}: &a${i + 1} [${`*a${i},`.repeat(10)}]`);
  const many = (count: number) => JSON.stringify({ flow: Array(count).fill({ resource: 'a', count: 1 }) });

  it.each([
    [
      'truncated JSON',
      'a.json',
      '{\n "flow": [{ "resource": "a", "count": 1',
      /not valid JSON at line 2, column 40/,
    ],
    ['long truncated JSON', 'a.json', many(5000).slice(0, -2), /not valid JSON at line 1/],
    ['a repeated JSON key', 'a.json', '{ "flow": [], "flow": [] }', /line 1, column 15: duplicated key/],
    ['a repeated YAML key', 'a.yaml', 'flow: []\nflow: []', /line 2, column 1: duplicated/],
    ['two YAML documents', 'a.yaml', 'flow: []\n---\nsystem: []', /several YAML documents/],
    ['only a comment', 'a.yaml', '# later\n', /empty/],
    ['a web page', 'a', '<html>Sign in</html>', /holds no rules/],
    ['another encoding', 'a.json', Buffer.from('["caf\xe9"]', 'latin1'), /not UTF-8/],
    ['a misspelt kind', 'a.yaml', 'flows: []', /flows is not a kind of rule/],
    ['deep JSON', 'a.json', '['.repeat(1_000_000), /nested too deeply/],
    ['deep YAML', 'a.yaml', '['.repeat(1_000_000), /not valid YAML.*nest/],
    ['an alias bomb', 'a.yaml', `k0: &a0 x\n${bomb.join('\n')}`, /aliases/],
    ['an alias that holds itself', 'a.yaml', 'flow: &a [*a]', /alias/],
    ['over 5 MB', 'a.json', `${' '.repeat(5 * 1024 * 1024)}{}`, /limit of 5 MB/],
    ['over 20,000 rules', 'a.json', many(20_001), /at most 20000 rules, got 20001/],
    [
      'an endless name',
      'a.yaml',
      `flow: [{ count: 1, resource: "/${'{a:'.repeat(1e6)}" }]`,
      /at most 1000 characters/,
    ],
    [
      'a value of the wrong Java type',
      'a.json',
      override('{"object":"age","classType":"int","count":1}'),
      /"a": paramFlowItemList.0.object is not of classType int, got "age"/,
    ],
    [
      'an id that JSON rounds',
      'a.json',
      override('{"object":12345678901234567890,"count":1}'),
      /put it in quotes/,
    ],
    ['too many overrides', 'a.json', override(Array(10_001).fill('{}').join()), /at most 10000 values/],
  ])('refuses %s', async (_what, name, content, message) => {
    const { sentinel, faults } = await read(name, content);
    await eventually(() => expect(faults.at(-1)).toMatch(message));
    expect(Object.values(sentinel.getRules()).flat()).toEqual([]);
  });

  it.each([
    ['json', (rules: string[]) => `// many\n[${rules.join(',\n')}]`],
    ['yaml', (rules: string[]) => rules.map((rule) => `- ${rule}\n`).join('')],
  ])('reads 20,000 rules in %s', async (format, list) => {
    const rules = Array.from({ length: 20_000 }, (_, i) => JSON.stringify({ resource: `r${i}`, count: i }));
    const { sentinel, admitted } = await read(`a.${format}`, list(rules), 'flow');
    await eventually(() => expect(sentinel.getRules().flow.length).toBe(20_000));
    expect(admitted('r7', 10)).toBe(7);
  });
});
