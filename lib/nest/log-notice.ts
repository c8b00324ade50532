import { Logger } from '@nestjs/common';
import type { Notice } from '../core/index.js';
import { quote } from '../core/rules/problems.js';

/** Writes what an operator should know to Nest's log. Refusals are never logged one by one. */
export function logNotice(notice: Notice): void {
  const logger = new Logger('Sentinel');
  switch (notice.type) {
    case 'warning':
      return logger.warn(notice.message);
    case 'fault':
      return logger.error(`${notice.source}: ${notice.message}`);
    case 'recovery':
      return logger.log(`${notice.source}: ${notice.message}`);
    case 'breaker':
      return logger[notice.to === 'open' ? 'warn' : 'log'](
        `The breaker of ${quote(notice.resource)} is ${notice.to}`,
      );
  }
}
