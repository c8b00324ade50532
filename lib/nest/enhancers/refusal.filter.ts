import { Catch, type ArgumentsHost, type ExceptionFilter } from '@nestjs/common';
import { BaseExceptionFilter, type HttpAdapterHost } from '@nestjs/core';
import { throwError } from 'rxjs';
import { BlockException } from '../../core/index.js';
import type { Transports } from '../transports/transports.js';

/**
 * Answers a refusal that none of the application's own filters takes. It is the only one to see a refusal that
 * leaves a provider through a guard, a middleware or a method that is not a resource.
 */
@Catch(BlockException)
export class RefusalFilter implements ExceptionFilter {
  constructor(
    private readonly transports: Transports,
    private readonly adapterHost: HttpAdapterHost,
  ) {}

  catch(block: BlockException, host: ArgumentsHost): unknown {
    const error = this.transports.of(host).toError(block, host.getArgs());
    if (host.getType() === 'http')
      return new BaseExceptionFilter(this.adapterHost.httpAdapter).catch(error, host);
    if ('getError' in error) return throwError(() => (error as { getError(): unknown }).getError());
    throw error;
  }
}
