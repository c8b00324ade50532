import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { throwError } from 'rxjs';
import { BlockException } from '../../core/index.js';
import type { Transports } from '../transports/transports.js';

/**
 * Answers a refusal that none of the application's own filters takes. It is the only one to see a refusal that
 * leaves a provider through a guard, a middleware or a method that is not a resource.
 */
@Catch(BlockException)
export class RefusalFilter implements ExceptionFilter {
  constructor(private readonly transports: Transports) {}

  catch(block: BlockException, host: ArgumentsHost): unknown {
    const { http } = this.transports;
    const transport = this.transports.of(host);
    if (transport === http) return http.refuse(block, host);
    const error = transport.toError(block, host.getArgs());
    if ('getError' in error) return throwError(() => (error as { getError(): unknown }).getError());
    throw error;
  }
}
