#!/usr/bin/env node
import { runCommand } from './command.js';

void runCommand(process.argv.slice(2), console).then((status) => (process.exitCode = status));
