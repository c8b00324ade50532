// Bundles the console's page into a module, so that both builds serve it without reading a file.
import { readFileSync, writeFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { buildSync } from 'esbuild';

const at = (path) => fileURLToPath(new URL(`../${path}`, import.meta.url));

const { outputFiles } = buildSync({
  entryPoints: [at('lib/console/page/main.tsx')],
  outdir: at('build/page'),
  write: false,
  bundle: true,
  minify: true,
  target: ['chrome123', 'firefox120', 'safari17.5'],
  banner: { js: ['preact', 'uplot'].map(licenceOf).join('\n') },
});

function licenceOf(name) {
  const licence = readFileSync(at(`node_modules/${name}/LICENSE`), 'utf8');
  // A browser turns CRLF into LF before it checks the script against the page's policy.
  return `/*! ${name}\n${licence.replaceAll('\r', '')}*/`;
}

const literal = (extension) => JSON.stringify(outputFiles.find(({ path }) => path.endsWith(extension)).text);
writeFileSync(
  at('lib/console/http/page.generated.ts'),
  `export const SCRIPT: string = ${literal('.js')};\nexport const STYLE: string = ${literal('.css')};\n`,
);
