import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { Ajv } from 'ajv';
import { runCommand } from '../../lib/cli/command.js';
import { ruleFileSchema } from '../../lib/sources/json-schema.js';
import { readRuleFile } from '../../lib/sources/rule-file.js';
import { parseText } from '../../lib/sources/syntax.js';
import { FIXTURES, tempFile } from './support.js';

const fixture = (name: string) => join(FIXTURES, name);

async function run(...args: string[]) {
  const [out, err] = [[] as string[], [] as string[]];
  const status = await runCommand(args, { log: (line) => out.push(line), error: (line) => err.push(line) });
  return { status, out, err };
}

describe('nestjs-sentinel check', () => {
  it('passes a good file', async () => {
    const path = fixture('all-kinds.yaml');
    expect(await run('check', path)).toEqual({ status: 0, out: [`${path}: 4 rules, no errors`], err: [] });
  });

  it('fails if any file is bad or missing, and names each problem', async () => {
    const files = ['bad-flow-fields.json', 'absent.json', 'flow-commented.json'].map(fixture);
    const { status, out, err } = await run('check', ...files, '--kind', 'flow');
    expect(status).toBe(1);
    expect(err).toContain(`${files[0]}: flow[2] for "c": count is required`);
    expect(err.at(-1)).toMatch(/absent.json: .*no such file/);
    expect(out).toEqual([`${files[2]}: 2 rules, no errors`]);
  });

  it('warns of a field that has no effect', async () => {
    const path = tempFile('a.yaml', 'flow: [{ resource: a, count: 1, grade: 0, controlBehavior: queue }]');
    expect(await run('check', path)).toMatchObject({
      status: 0,
      err: [expect.stringMatching(/warning: .*no effect/)],
    });
  });

  it('prints rules that read back the same', async () => {
    const { out } = await run('check', fixture('param-dashboard-export.json'), '--kind=paramFlow', '--print');
    expect(JSON.parse(out[0]!)).toMatchObject({ paramFlow: [{ resource: 'product', grade: 'qps' }] });
    expect((await run('check', tempFile('a.json', out[0]!), '--print')).out).toEqual(out);
  });

  it.each([[[]], [['check']], [['lint', 'a']], [['check', 'a', '--kind=flows']], [['check', 'a', '--fix']]])(
    'explains its use when given %j',
    async (args) => {
      expect(await run(...args)).toMatchObject({ status: 2, err: [expect.stringContaining('Usage:')] });
    },
  );
});

describe('the JSON Schema', () => {
  const schema = JSON.parse(JSON.stringify(ruleFileSchema()));
  const accepts = new Ajv({ allowUnionTypes: true }).compile(schema);
  const valueOf = async (name: string) =>
    parseText(await readRuleFile(fixture(name)), name.endsWith('.json') ? 'json' : 'yaml');

  it.each(readdirSync(FIXTURES))('agrees with the reader on %s', async (name) => {
    expect(accepts(await valueOf(name))).toBe(!name.startsWith('bad-'));
  });

  it.each([{ flows: [] }, { flow: [{ resource: 'a' }] }, { flow: [{ resource: 'a', count: -1 }] }])(
    'refuses %j',
    (value) => {
      expect(accepts(value)).toBe(false);
    },
  );

  it('offers descriptions, defaults and choices', () => {
    expect(schema.definitions.flow.properties.controlBehavior).toMatchObject({
      description: 'How calls are shaped.',
      default: 'reject',
      anyOf: expect.arrayContaining([{ enum: expect.arrayContaining(['warm-up', 'token-bucket']) }]),
    });
  });
});
