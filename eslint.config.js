import js from '@eslint/js';
import { defineConfig } from 'eslint/config';
import tseslint from 'typescript-eslint';

const forbidImports = (files, group, message) => ({
  files,
  rules: { 'no-restricted-imports': ['error', { patterns: [{ group, message }] }] },
});
const folders = (...names) => names.map((name) => `**/${name}/**`);
const addOns = ['redis', 'console', 'prometheus', 'dashboard', 'testing'];

export default defineConfig(
  { ignores: ['dist', '**/build', 'coverage', '**/*.generated.ts'] },
  js.configs.recommended,
  tseslint.configs.recommended,
  // Outside TypeScript's sight, Node's globals would all read as undefined.
  { files: ['**/*.{js,cjs,mjs}'], rules: { 'no-undef': 'off' } },
  {
    files: ['lib/**/*.{ts,tsx}', 'sample/**/*.ts'],
    extends: [tseslint.configs.recommendedTypeChecked],
    languageOptions: { parserOptions: { projectService: true } },
    rules: {
      '@typescript-eslint/explicit-function-return-type': ['error', { allowExpressions: true }],
    },
  },
  // A parameter may be there only for its decorator or its position.
  {
    files: ['test/**'],
    rules: { '@typescript-eslint/no-unused-vars': ['error', { argsIgnorePattern: '^_' }] },
  },
  { files: ['test/**', 'bench/**'], rules: { '@typescript-eslint/no-explicit-any': 'off' } },
  forbidImports(
    ['lib/core/**'],
    ['@nestjs/*', ...folders('nest', 'sources', ...addOns)],
    'The core depends on no other part.',
  ),
  forbidImports(
    ['lib/sources/**', 'lib/redis/**', 'lib/testing/**'],
    ['@nestjs/*', ...folders('nest', 'console', 'prometheus', 'dashboard')],
    'This part works without Nest.',
  ),
  forbidImports(['lib/nest/**'], folders(...addOns), 'Add-ons depend on the module, never the reverse.'),
);
