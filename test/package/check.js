// Installs the package into new projects outside the checkout, as a user would, and sees it limit a route.
// It needs the npm registry and a few minutes, so it is not part of `npm test`.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { copyFileSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { pathToFileURL } from 'node:url';

const checkout = resolve('.');
const scratch = mkdtempSync(join(tmpdir(), 'nestjs-sentinel-'));
const tool = (name) => join(checkout, 'node_modules/.bin', name);

function run(cwd, command, ...args) {
  try {
    return execFileSync(command, args, { cwd, encoding: 'utf8', stdio: 'pipe', timeout: 600_000 });
  } catch (error) {
    throw new Error(`${command} ${args.join(' ')} failed:\n${error.stdout}${error.stderr}`, { cause: error });
  }
}

function tryInNewProject(source, from, nest) {
  const project = join(scratch, `${from}-${nest}`);
  mkdirSync(project);
  writeFileSync(join(project, 'package.json'), '{}');
  const framework = ['common', 'core', 'platform-express'].map((name) => `@nestjs/${name}@${nest}`);
  run(project, 'npm', 'install', ...framework, 'reflect-metadata', 'rxjs', '@types/node@20', source);

  for (const [format, extension] of Object.entries({ ESM: 'm', CommonJS: 'c' })) {
    const file = `app.${extension}ts`;
    copyFileSync('test/package/app.ts', join(project, file));
    const flags = '--module nodenext --strict --types node --experimentalDecorators --emitDecoratorMetadata';
    run(project, tool('tsc'), file, ...flags.split(' '));
    const output = run(project, process.execPath, `app.${extension}js`);
    assert.deepEqual(JSON.parse(output), { statuses: [200, 200, 429, 200], oneCopy: true });
    console.log(`Installed from ${from}, it limits a route in a Nest ${nest} ${format} app.`);
  }
  run(project, 'npx', 'nestjs-sentinel', 'check', join(checkout, 'sample/rules.yaml'));
}

try {
  const tarball = join(
    scratch,
    run(checkout, 'npm', 'pack', '--silent', '--pack-destination', scratch).trim().split('\n').at(-1),
  );
  run(checkout, tool('publint'), 'run', tarball, '--strict');
  run(checkout, tool('attw'), tarball);
  tryInNewProject(tarball, 'tarball', 11);
  tryInNewProject(tarball, 'tarball', 12);
  tryInNewProject(`git+${pathToFileURL(checkout)}`, 'git', 12);
} finally {
  rmSync(scratch, { recursive: true, force: true });
}
