// Builds dist/ as both ESM and CommonJS: Nest 12 apps need the first, Nest 11 Jest suites the second.
import { execFileSync } from 'node:child_process';
import { rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import './build-page.js';

const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const compile = (...flags) =>
  execFileSync(process.execPath, [tsc, '-p', 'tsconfig.build.json', ...flags], { stdio: 'inherit' });

rmSync('dist', { recursive: true, force: true });
compile();
compile('--outDir', 'dist/cjs', '--module', 'commonjs', '--moduleResolution', 'bundler');
writeFileSync('dist/cjs/package.json', '{ "type": "commonjs" }\n');

const { ruleFileSchema } = await import('../dist/esm/sources/json-schema.js');
writeFileSync('dist/rules.schema.json', `${JSON.stringify(ruleFileSchema(), undefined, 2)}\n`);
