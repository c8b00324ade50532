import { createHash, timingSafeEqual } from 'node:crypto';
import { HttpException, type CanActivate, type Type } from '@nestjs/common';
import { ExecutionContextHost } from '@nestjs/core/helpers/execution-context-host.js';
import { isObservable, lastValueFrom } from 'rxjs';
import { keyText } from '../../core/keys/key-text.js';
import { readPath } from '../../core/keys/read-path.js';
import { ApiError } from '../api-error.js';
import type { PlatformRequest } from './mount.js';

/** Throws unless the request may use the API. */
export type Access = (request: PlatformRequest, response: unknown) => void | Promise<void>;

const USER_NAMES = ['user.username', 'user.email', 'user.id', 'user.sub'];

export function tokenAccess(token: string): Access {
  const expected = digest(token);
  return (request) => {
    const given = /^Bearer +(.+)$/i.exec(request.headers.authorization ?? '')?.[1] ?? '';
    if (!timingSafeEqual(digest(given), expected)) {
      throw new ApiError(401, 'Send the console’s token as "Authorization: Bearer <token>".', {
        headers: { 'www-authenticate': 'Bearer' },
      });
    }
    refuseOtherSites(request, false);
  };
}

export function guardAccess(guard: CanActivate, host: Type): Access {
  const access: Access = async (request, response) => {
    refuseOtherSites(request, true);
    const context = new ExecutionContextHost([request, response, () => undefined], host, access);
    try {
      const answer = await guard.canActivate(context);
      if (isObservable(answer) ? await lastValueFrom(answer) : answer) return;
    } catch (error) {
      throw error instanceof HttpException ? new ApiError(error.getStatus(), error.message) : error;
    }
    throw new ApiError(403, 'The console’s guard refused this request.');
  };
  return access;
}

/** For the log: the user that a guard put on the request, if any, and the address. */
export function whoSent(request: PlatformRequest): string {
  const user = USER_NAMES.map((path) => keyText(readPath(request, path))).find((name) => name !== '');
  const address = keyText(request.ip);
  return user === undefined ? address : `${user} at ${address}`;
}

/**
 * A browser adds cookies to any site's requests, and the app's CORS settings may let those through. Over plain HTTP
 * it sends no `Sec-Fetch-Site`, which leaves `Origin`. A token needs no such care, which spares it from proxies that
 * rewrite `Host`.
 */
function refuseOtherSites({ headers }: PlatformRequest, compareOrigin: boolean): void {
  const { origin, host = headers[':authority'], 'sec-fetch-site': site } = headers;
  const isForeign =
    site === undefined
      ? compareOrigin && origin !== undefined && origin.replace(/^https?:\/\//, '') !== host
      : site !== 'same-origin' && site !== 'none';
  if (isForeign) throw new ApiError(403, 'The console does not answer requests that another site makes.');
}

function digest(text: string): Buffer {
  return createHash('sha256').update(text).digest();
}
