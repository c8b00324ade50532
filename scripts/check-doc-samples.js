// Type-checks every TypeScript block in the README and docs/, each as a module of its own.
import { spawnSync } from 'node:child_process';
import { mkdirSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import { basename, join } from 'node:path';

const folder = 'build/doc-samples';
const pages = ['README.md', ...readdirSync('docs').map((file) => join('docs', file))].filter((file) =>
  file.endsWith('.md'),
);

rmSync(folder, { recursive: true, force: true });
mkdirSync(folder, { recursive: true });
let samples = 0;
for (const page of pages) {
  const text = readFileSync(page, 'utf8');
  for (const block of text.matchAll(/^ *```(?:ts|typescript)\n(.*?)^ *```/gms)) {
    // Blank lines in front make the compiler's line numbers those of the page.
    const padding = '\n'.repeat(text.slice(0, block.index).split('\n').length);
    writeFileSync(join(folder, `${basename(page)}.${++samples}.ts`), `${padding}${block[1]}export {};\n`);
  }
}

const config = {
  extends: '../../tsconfig.json',
  compilerOptions: { noEmit: true, rootDir: '../..', types: ['node', 'jest'] },
  include: ['.'],
  exclude: [],
};
writeFileSync(join(folder, 'tsconfig.json'), JSON.stringify(config));
const tsc = createRequire(import.meta.url).resolve('typescript/bin/tsc');
const { status } = spawnSync(process.execPath, [tsc, '-p', folder], { stdio: 'inherit' });
if (status === 0) console.log(`${samples} code samples in ${pages.length} pages compile.`);
process.exit(status ?? 1);
