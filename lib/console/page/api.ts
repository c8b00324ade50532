import type { ErrorReply } from '../api-types.js';

/** Relative to the page, so that it works behind a proxy that changes the path. */
const BASE = `${location.origin}${location.pathname.replace(/\/$/, '')}/api/`;
const TOKEN_KEY = `sentinel-token ${BASE}`;
const PATIENCE_MS = 15_000;

export class ApiFailure extends Error {
  constructor(
    readonly status: number,
    message: string,
  ) {
    super(message);
  }

  get needsSignIn(): boolean {
    return this.status === 401 || this.status === 403;
  }
}

/** The token lasts as long as the tab, and is never a cookie, so no other site can use it. */
export const token = {
  get: (): string | null => sessionStorage.getItem(TOKEN_KEY),
  set: (value: string): void => sessionStorage.setItem(TOKEN_KEY, value),
  clear: (): void => sessionStorage.removeItem(TOKEN_KEY),
};

export async function api<Reply>(
  path: string,
  method = 'GET',
  body?: unknown,
  ifMatch?: string,
): Promise<Reply> {
  const headers = new Headers();
  if (token.get() !== null) headers.set('authorization', `Bearer ${token.get()}`);
  if (body !== undefined) headers.set('content-type', 'application/json');
  if (ifMatch !== undefined) headers.set('if-match', ifMatch);
  const signal = AbortSignal.timeout(PATIENCE_MS);
  const response = await fetch(BASE + path, {
    method,
    headers,
    body: JSON.stringify(body),
    signal,
    redirect: 'manual',
  });
  // The API never redirects, so this is a guard or a proxy that sends people to its own sign-in page.
  if (response.type === 'opaqueredirect') throw new ApiFailure(403, 'Use the app’s own sign-in first.');
  if (response.ok) return (await response.json()) as Reply;
  // A proxy's error page is not JSON.
  const reply = (await response.json().catch(() => ({}))) as Partial<ErrorReply>;
  throw new ApiFailure(response.status, reply.message ?? `The server answered ${response.status}.`);
}

/** `path` with those of `values` that are defined as its query. */
export function withQuery(path: string, values: Record<string, string | number | undefined>): string {
  const query = new URLSearchParams();
  for (const [name, value] of Object.entries(values)) if (value !== undefined) query.set(name, String(value));
  return query.size > 0 ? `${path}?${query}` : path;
}
