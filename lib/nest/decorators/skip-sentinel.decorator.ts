import { SetMetadata } from '@nestjs/common';

export const SKIP = Symbol('sentinel:skip');

/** Exempts an entry point, or each of a class's, from every rule: `*` and system rules too. */
export function SkipSentinel(): ClassDecorator & MethodDecorator {
  return SetMetadata(SKIP, true);
}
