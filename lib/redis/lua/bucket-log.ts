import { EXACT_SAMPLE_COUNT } from '../../core/statistics/geometry.js';
import { EPSILON } from '../../core/statistics/sliding-window.js';

/**
 * `SlidingWindow` in one Redis string: a header, and then buckets of a stamp and an amount, oldest first.
 *
 * A call reads and writes only the ends, so a busy window costs about as much as a quiet one. The buckets from `head`
 * up to `tail` stay in Redis, and later ones are held in `back`. At rest that is only the newest, which the header holds.
 */
export const BUCKET_LOG = /* lua */ `
local function openLog(key, span)
  local HEADER, SIZE = 56, 16
  local total, oldest, head, tail, expiresAt, back, changed = 0, now, HEADER, HEADER, 0, '', false
  local header = call('GETRANGE', key, '0', '55')
  if header ~= '' then total, oldest, head, tail, expiresAt, back = read('<dddddc16', header) end

  if oldest + span <= now then
    changed = true
    if read('<d', back) + span <= now then total, head, back = 0, tail, '' end
    local size = 4 * SIZE
    while head < tail and oldest + span <= now do
      local buckets, amount = call('GETRANGE', key, head, math.min(head + size, tail) - 1)
      for at = 1, #buckets, SIZE do
        oldest, amount = read('<dd', buckets, at)
        if oldest + span > now then break end
        total, head = total - amount, head + SIZE
      end
      size = 4 * size
    end
  end
  return {
    key = key, total = total, oldest = oldest, head = head, tail = tail,
    expiresAt = expiresAt, back = back, changed = changed,
  }
end

-- Counts an amount after the first \`before\` bytes of back, in a bucket of its own or in the one before it.
local function addToLog(log, amount, at, before, span, sampleCount)
  local SIZE, back, bucketMs = 16, log.back, span / sampleCount
  local stamp = sampleCount >= ${EXACT_SAMPLE_COUNT} and at or floor(at / bucketMs) * bucketMs
  local after = before < #back and back:sub(before + 1) or ''
  log.total, log.changed = log.total + amount, true
  if before > 0 then
    local previous, held = read('<dd', back, before - SIZE + 1)
    local crowded = log.tail - log.head + #back >= sampleCount * SIZE
    if previous == stamp or (crowded and stamp == now and floor(previous / bucketMs) == floor(now / bucketMs)) then
      before, amount = before - SIZE, held + amount
    end
  end
  back = before == 0 and '' or before < #back and back:sub(1, before) or back
  log.back = back .. pack('<dd', stamp, amount) .. after
end

local function saveLog(log, span, ttl)
  local HEADER, SIZE, MOST_UNUSED = 56, 16, 128
  local key, head, tail, back = log.key, log.head, log.tail, log.back
  if log.total <= ${EPSILON} then return call('DEL', key) end
  local newest, older = back, ''
  if #back > SIZE then newest, older = back:sub(-SIZE), back:sub(1, -SIZE - 1) end
  if head == tail then log.oldest = read('<d', back) end

  -- Written anew once most of it has left the window.
  if head == tail or head - HEADER > tail - head + MOST_UNUSED then
    if head < tail then older = call('GETRANGE', key, head, tail - 1) .. older end
    local header = pack('<dddddc16', log.total, log.oldest, HEADER, HEADER + #older, now + ttl, newest)
    return call('SET', key, header .. older, 'PX', ttl)
  end

  if older ~= '' then call('SETRANGE', key, tail, older) end
  if log.expiresAt <= read('<d', newest) + span + 1 then
    log.expiresAt = now + ttl
    call('PEXPIRE', key, ttl)
  end
  call('SETRANGE', key, '0', pack('<dddddc16', log.total, log.oldest, head, tail + #older, log.expiresAt, newest))
end
`;
