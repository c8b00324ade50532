import { EXACT_SAMPLE_COUNT } from '../../core/statistics/geometry.js';

/**
 * `SlidingWindow` in one Redis string: a header, and then buckets of a stamp and an amount, oldest first.
 *
 * The newest bucket is in the header, as `newest` and `held`, and the others lie from `head` up to `tail`. A call reads
 * and writes only the ends, so a busy window costs about as much as a quiet one.
 *
 * These are pieces of text and not Lua functions, which Redis would build anew for each request.
 */
const HEADER = 56;
export const BUCKET = 16;
const UNUSED_BYTES_ALLOWED = 128;

/** Given `key` and `span`, declares the header's fields as they are now, and whether any bucket has `expired`. */
export const READ_LOG = /* lua */ `
local total, oldest, head, tail, expiresAt, newest, held = 0, now, ${HEADER}, ${HEADER}, 0, 0, 0
local header = call('GETRANGE', key, '0', '${HEADER - 1}')
if header ~= '' then total, oldest, head, tail, expiresAt, newest, held = read('<ddddddd', header) end

local expired, size = oldest + span <= now, 4 * ${BUCKET}
if newest + span <= now then total, head, newest, held = 0, tail, 0, 0 end
while head < tail and oldest + span <= now do
  local buckets, amount = call('GETRANGE', key, head, math.min(head + size, tail) - 1)
  for at = 1, #buckets, ${BUCKET} do
    oldest, amount = read('<dd', buckets, at)
    if oldest + span > now then break end
    total, head = total - amount, head + ${BUCKET}
  end
  size = 4 * size
end
`;

/** Given what `READ_LOG` declares and `ttl`, writes the header, and adds the buckets in `older` at the tail. */
export const WRITE_LOG = /* lua */ `
if head == tail then oldest = older == '' and newest or read('<d', older) end
-- It is written anew once most of it has left the window.
if expiresAt == 0 or head - ${HEADER} > tail - head + ${UNUSED_BYTES_ALLOWED} then
  local buckets = head < tail and call('GETRANGE', key, head, tail - 1) .. older or older
  local header = pack('<ddddddd', total, oldest, ${HEADER}, ${HEADER} + #buckets, now + ttl, newest, held)
  call('SET', key, header .. buckets, 'PX', ttl)
else
  if older ~= '' then call('SETRANGE', key, tail, older) end
  if expiresAt <= newest + span + 1 then
    expiresAt = now + ttl
    call('PEXPIRE', key, ttl)
  end
  call('SETRANGE', key, '0', pack('<ddddddd', total, oldest, head, tail + #older, expiresAt, newest, held))
end
`;

/** Given `span` and `sampleCount`, the time under which a call at `at` is counted. */
export function stampOf(at: string): string {
  const bucketMs = '(span / sampleCount)';
  return `(sampleCount >= ${EXACT_SAMPLE_COUNT} and ${at} or floor(${at} / ${bucketMs}) * ${bucketMs})`;
}

export function inOneSlice(a: string, b: string): string {
  return `floor(${a} / (span / sampleCount)) == floor(${b} / (span / sampleCount))`;
}

/** Whether a call at `stamp` goes into the bucket at `previous`, in a log of this many bytes. */
export function joins(previous: string, bytes: string): string {
  const crowded = `${bytes} >= sampleCount * ${BUCKET}`;
  return `(${previous} == stamp or (${crowded} and stamp == now and ${inOneSlice(previous, 'now')}))`;
}
