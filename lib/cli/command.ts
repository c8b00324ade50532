import { parseArgs } from 'node:util';
import { RULE_KINDS, type RuleKind } from '../core/rules/schemas.js';
import { asError } from '../sources/rule-source.js';
import { checkFile } from './check-file.js';

const USAGE = `Usage: nestjs-sentinel check FILE... [--kind KIND] [--print]

Checks rule files as fileSource reads them. Exits with 1 if any has a bad rule.

  --kind KIND  what the rules of a bare list are: ${RULE_KINDS.join(', ')}
  --print      write the good rules as JSON, with their defaults filled in`;

type Terminal = Pick<Console, 'log' | 'error'>;

interface Request {
  readonly files: readonly string[];
  readonly kind: RuleKind | undefined;
  readonly print: boolean;
}

/** Returns the exit status: 0 if all is well, 1 for a bad file, 2 for a bad command. */
export async function runCommand(args: string[], terminal: Terminal): Promise<number> {
  let request: Request | undefined;
  try {
    request = requestIn(args);
  } catch (error) {
    terminal.error(`${asError(error).message}\n\n${USAGE}`);
    return 2;
  }
  if (request === undefined) {
    terminal.log(USAGE);
    return 0;
  }

  let status = 0;
  for (const file of request.files) {
    const { rules, errors, warnings } = await checkFile(file, request.kind);
    for (const error of errors) terminal.error(`${file}: ${error}`);
    for (const warning of warnings) terminal.error(`${file}: warning: ${warning}`);
    const count = Object.values(rules).flat().length;
    if (errors.length > 0) status = 1;
    if (request.print) terminal.log(JSON.stringify(rules, undefined, 2));
    else if (errors.length === 0)
      terminal.log(`${file}: ${count} ${count === 1 ? 'rule' : 'rules'}, no errors`);
  }
  return status;
}

/** Nothing, if only help is wanted. */
function requestIn(args: string[]): Request | undefined {
  const { values, positionals } = parseArgs({
    args,
    allowPositionals: true,
    options: { kind: { type: 'string' }, print: { type: 'boolean' }, help: { type: 'boolean', short: 'h' } },
  });
  if (values.help) return undefined;
  const [command, ...files] = positionals;
  const kind = RULE_KINDS.find((known) => known === values.kind);
  if (command !== 'check') throw new Error(command ? `Unknown command "${command}".` : 'Give a command.');
  if (files.length === 0) throw new Error('Name a file to check.');
  if (kind !== values.kind) throw new Error(`Unknown kind "${values.kind}".`);
  return { files, kind, print: values.print ?? false };
}
