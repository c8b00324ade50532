import type { Problem } from './api-types.js';

/** A request that cannot be carried out, with a message that is fit to send. */
export class ApiError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly extras: { problems?: Problem[]; headers?: Record<string, string> } = {},
  ) {
    super(message);
  }
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}
