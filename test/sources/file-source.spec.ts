import { mkdirSync, renameSync, rmSync, symlinkSync, unwatchFile, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { pathToFileURL } from 'node:url';
import { fileSource } from '../../lib/sources/index.js';
import { afterTest, eventually, flowJson, following, tempFile, tempFolder } from './support.js';

async function watching(name: string, content: string) {
  const path = tempFile(name, content);
  return { path, ...(await following(fileSource(path))) };
}

describe('fileSource', () => {
  it('follows writes in place, and an editor’s rename, again and again', async () => {
    const { path, limits } = await watching('rules.json', flowJson({ a: 1 }));
    for (const a of [2, 3, 4, 5]) {
      writeFileSync(a % 2 ? path : `${path}~`, flowJson({ a }));
      if (a % 2 === 0) renameSync(`${path}~`, path);
      await eventually(() => expect(limits()).toEqual({ a }));
    }
  });

  it('applies a file that a sync tool keeps saving again', async () => {
    const { path, limits } = await watching('rules.json', flowJson({ a: 1 }));
    const syncing = setInterval(() => {
      writeFileSync(`${path}~`, flowJson({ a: 2 }));
      renameSync(`${path}~`, path);
    }, 50);
    afterTest(() => clearInterval(syncing));
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
  });

  it('sees a second save that coarse file times hide', async () => {
    const { path, limits } = await watching('rules.json', flowJson({ a: 1 }));
    await sleep(400);
    unwatchFile(path);
    writeFileSync(path, flowJson({ a: 2 }));
    await eventually(() => expect(limits()).toEqual({ a: 2 }));
  });

  it('follows a ConfigMap’s symlink swaps', async () => {
    const mount = tempFolder();
    const publish = (a: number) => {
      mkdirSync(join(mount, `..v${a}`));
      writeFileSync(join(mount, `..v${a}/rules.json`), flowJson({ a }));
      symlinkSync(`..v${a}`, join(mount, '..data_tmp'));
      renameSync(join(mount, '..data_tmp'), join(mount, '..data'));
      rmSync(join(mount, `..v${a - 1}`), { recursive: true, force: true });
    };
    publish(1);
    symlinkSync('..data/rules.json', join(mount, 'rules.json'));
    const { limits, faults } = await following(fileSource(pathToFileURL(join(mount, 'rules.json'))));
    for (const a of [2, 3]) {
      publish(a);
      await eventually(() => expect(limits()).toEqual({ a }));
    }
    expect(faults).toEqual([]);
  });

  it('starts without its file or folder, says so once, and applies the file when it comes', async () => {
    const path = join(tempFolder(), 'later/rules.json');
    const { limits, notices, count } = await following(fileSource(path));
    expect(notices).toMatchObject([
      { type: 'fault', source: path, message: expect.stringMatching(/no such file/) },
    ]);
    mkdirSync(join(path, '..'));
    writeFileSync(path, flowJson({ a: 1 }));
    await eventually(() => expect(limits()).toEqual({ a: 1 }));
    expect([count('fault'), count('recovery')]).toEqual([1, 1]);
  });

  it('keeps its rules while the file is half-written, empty or gone, and clears them on []', async () => {
    const { path, limits, faults } = await watching('rules.json', flowJson({ a: 1 }));
    const mishaps = [
      [() => writeFileSync(path, flowJson({ a: 2 }).slice(0, -2)), /not valid JSON at line 1/],
      [() => writeFileSync(path, ''), /empty/],
      [() => rmSync(path), /no such file/],
    ] as const;
    for (const [mishap, message] of mishaps) {
      mishap();
      await eventually(() => expect(faults.at(-1)).toMatch(message));
      expect(limits()).toEqual({ a: 1 });
    }
    writeFileSync(path, '[]');
    await eventually(() => expect(limits()).toEqual({}));
    expect(faults).toHaveLength(3);
  });

  const yaml = 'flow:\n- resource: a\n  count: 100\n- resource: b\n  count: 5\n';

  it.each([
    ['inside a number', yaml, 'flow:\n- resource: a\n  count: 10'],
    ['after a kind', 'flow: [{ resource: a, count: 100 }, { resource: b, count: 5 }]\n', 'flow:'],
    ['after a change', yaml, '# new\nflow:\n- resource: a\n  count: 1'],
    ['before its end marker', `${yaml}...\n`, 'flow:\n- resource: a\n  count: 100\n'],
  ])('keeps its rules when YAML that still parses was cut %s', async (_where, whole, cut) => {
    const { path, limits, faults } = await watching('rules.yaml', whole);
    writeFileSync(path, cut);
    await eventually(() => expect(faults).toEqual([expect.stringMatching(/half-written/)]));
    expect(limits()).toEqual({ a: 100, b: 5 });
  });

  it.each([
    ['flow:\n- resource: a\n  count: 100', 100],
    ['flow:\n- resource: a\n  count: 7', 7],
    ['flow:\n- resource: a\n  count: 10\n', 10],
  ])('applies YAML that was shortened on purpose to %j', async (shortened, a) => {
    const { path, limits } = await watching('rules.yaml', yaml);
    writeFileSync(path, shortened);
    await eventually(() => expect(limits()).toEqual({ a }));
  });

  it.each([
    ['a last count that begins like another rule’s', yaml, yaml.replace('5\n', '1'), { a: 100, b: 1 }],
    [
      'a comment after the end marker',
      `${yaml}...\n`,
      `${yaml.replace('5', '6')}...\r\n# end\n`,
      { a: 100, b: 6 },
    ],
    ['[] after a text with the end marker', `${yaml}...\n`, '[]', {}],
  ])('does not take %s for half a text', async (_what, before, after, expected) => {
    const { path, limits, faults } = await watching('rules.yaml', before);
    writeFileSync(path, after);
    await eventually(() => expect(limits()).toEqual(expected));
    expect(faults).toEqual([]);
  });

  it('refuses bad options at once', () => {
    expect(() => fileSource(undefined as any)).toThrow(/needs a path/);
    expect(() => fileSource('a.json', { kind: 'flows' as any })).toThrow(/kind must be one of flow,/);
    expect(() => fileSource('a.json', { knd: 'flow' } as any)).toThrow(/knd/);
  });
});
