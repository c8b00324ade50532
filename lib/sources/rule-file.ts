import { createReadStream } from 'node:fs';
import { extname } from 'node:path';
import type { TextFormat } from './rule-source.js';
import { readText } from './rule-text.js';

const FORMATS = new Map<string, TextFormat>([
  ['.json', 'json'],
  ['.jsonc', 'json'],
  ['.yaml', 'yaml'],
  ['.yml', 'yaml'],
]);

export function formatOfFile(path: string): TextFormat | undefined {
  return FORMATS.get(extname(path).toLowerCase());
}

export function readRuleFile(path: string): Promise<string> {
  return readText(createReadStream(path));
}
