// npm run bench -- [suite ...] [--quick] [--only=pattern] [--profile=folder]
// A suite is a folder with an index.ts. Each runs in a process of its own and prints Markdown.
import { spawnSync } from 'node:child_process';
import { existsSync, readdirSync, rmSync } from 'node:fs';
import { cpus } from 'node:os';
import { join, resolve } from 'node:path';
import { parseArgs } from 'node:util';
import { benchFolder, build, install } from './build.js';

const FIRST = ['engine', 'memory', 'http', 'transports'];
const ON_REQUEST = ['soak'];

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: {
    quick: { type: 'boolean' },
    only: { type: 'string' },
    profile: { type: 'string' },
    minutes: { type: 'string' },
  },
});

const known = [...new Set([...FIRST, ...readdirSync(benchFolder)])].filter(
  (name) => name !== 'support' && existsSync(join(benchFolder, name, 'index.ts')),
);
const suites = positionals.length > 0 ? positionals : known.filter((name) => !ON_REQUEST.includes(name));
const unknown = suites.find((name) => !known.includes(name));
if (unknown) {
  console.error(`There is no suite "${unknown}". The suites are: ${known.join(', ')}.`);
  process.exit(2);
}

install();
const folder = build();
process.on('exit', () => rmSync(folder, { recursive: true, force: true }));
// Ctrl-C reaches the running suite too. Outliving it lets the build be removed.
process.on('SIGINT', () => {});

const options = { ...values, profile: values.profile && resolve(values.profile) };
const env = { ...process.env, NODE_ENV: 'production', BENCH_OPTIONS: JSON.stringify(options) };
console.log(`Node ${process.version}, ${process.platform} ${process.arch}, ${cpus().length} cores.`);
if (values.quick) console.log('\nA quick run: its figures are rough.');

for (const suite of suites) {
  const startedAt = performance.now();
  const script = join(folder, 'bench', suite, 'index.js');
  const { status, signal } = spawnSync(process.execPath, ['--expose-gc', script], { env, stdio: 'inherit' });
  const seconds = Math.round((performance.now() - startedAt) / 1000);
  console.error(`\n(${suite} ${status === 0 ? 'took' : 'FAILED after'} ${seconds} s)`);
  if (status !== 0) process.exitCode = 1;
  if (signal === 'SIGINT') break;
}
