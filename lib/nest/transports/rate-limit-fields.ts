import type { Quota } from '../../core/index.js';

/** The largest integer that a structured header field can hold. */
const LARGEST = 999_999_999_999_999;

/** The values of `RateLimit-Policy` and `RateLimit`, as the IETF draft has them. Policies are named by position. */
export function rateLimitFields(quotas: readonly Quota[]): { policy: string; remaining: string } {
  const list = (parametersOf: (quota: Quota) => string): string =>
    quotas.map((quota, index) => `"limit-${index + 1}";${parametersOf(quota)}`).join(', ');
  return { policy: list(policyOf), remaining: list(remainingOf) };
}

function policyOf({ limit, windowMs }: Quota): string {
  if (windowMs === undefined) return `q=${whole(limit)};qu="concurrent-requests"`;
  // Both must be whole numbers, so 0.2 a second is one in five seconds, and 5 in 100 ms is 50 a second.
  const seconds = Math.ceil(windowMs / 1000 / (limit > 0 && limit < 1 ? limit : 1));
  return `q=${whole((limit * seconds * 1000) / windowMs)};w=${whole(seconds)}`;
}

function remainingOf({ remaining, windowMs, resetMs }: Quota): string {
  const hasReset = windowMs !== undefined && Number.isFinite(resetMs);
  return `r=${whole(remaining)}${hasReset ? `;t=${whole(Math.ceil(resetMs / 1000))}` : ''}`;
}

function whole(value: number): number {
  return Math.min(Math.max(Math.floor(value + 1e-9), 0), LARGEST);
}
