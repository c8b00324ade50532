import { execFileSync, spawnSync } from 'node:child_process';
import * as fs from 'node:fs';
import { createRequire } from 'node:module';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import '../scripts/build-page.js';

export const benchFolder = dirname(fileURLToPath(import.meta.url));
const root = dirname(benchFolder);
const nest11 = join(root, 'test/nest11');
/** Standard output is kept for the tables. */
const stdio = ['ignore', 2, 2];

/** Installs the peers and Nest 11, unless what is installed is as new as their lock files. */
export function install() {
  const changedAt = (...path) => fs.statSync(join(...path), { throwIfNoEntry: false })?.mtimeMs ?? 0;
  for (const cwd of [benchFolder, nest11]) {
    if (changedAt(cwd, 'node_modules/.package-lock.json') >= changedAt(cwd, 'package-lock.json')) continue;
    execFileSync('npm', ['install', '--ignore-scripts', '--no-audit', '--no-fund'], { cwd, stdio });
  }
}

/**
 * Compiles the product as its ESM build does, with the benchmarks and the sample, and returns the folder.
 * The folder is laid out as the package, so `nestjs-sentinel` resolves through the published `exports`.
 * Each run has its own, so that no other build changes the code under it.
 */
export function build() {
  execFileSync(process.execPath, ['scripts/build-page.js'], { cwd: root, stdio });
  fs.mkdirSync(join(benchFolder, 'build'), { recursive: true });
  const folder = fs.mkdtempSync(join(benchFolder, 'build', 'run-'));
  const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
  const flags = ['-p', benchFolder, '--noCheck', '--noEmit', 'false', '--outDir', folder];
  // The compiler reports a broken file and emits the rest, so only the suites that load that file fail.
  spawnSync(process.execPath, [tsc, ...flags], { stdio });

  fs.mkdirSync(join(folder, 'dist'));
  fs.renameSync(join(folder, 'lib'), join(folder, 'dist/esm'));
  fs.copyFileSync(join(root, 'package.json'), join(folder, 'package.json'));
  copyForNest11(folder);
  return folder;
}

/** A second copy, from which the product, the benchmarks and the throttler all find Nest 11. */
function copyForNest11(folder) {
  const copy = (from, path) => fs.cpSync(join(from, path), join(folder, 'nest11', path), { recursive: true });
  for (const path of ['package.json', 'dist', 'bench']) copy(folder, path);
  copy(benchFolder, 'node_modules/@nestjs/throttler');
  for (const name of fs.readdirSync(join(nest11, 'node_modules/@nestjs'))) {
    const path = join('node_modules/@nestjs', name);
    fs.symlinkSync(join(nest11, path), join(folder, 'nest11', path), 'junction');
  }
}
