import { BORROW_HORIZON_MS } from '../../core/shapers/fail-fast.js';
import { EXACT_SAMPLE_COUNT } from '../../core/statistics/geometry.js';
import { BUCKET, inOneSlice, joins, READ_LOG, stampOf, WRITE_LOG } from './bucket-log.js';
import { Shape } from './wire.js';

/**
 * `FailFast`, on a bucket log. Buckets ahead of now hold what prioritized calls have borrowed. The newest buckets are
 * worked on in `back`, and the rest stay in Redis.
 */
export const WINDOW = /* lua */ `
algorithms[${Shape.window}] = function()
  local SIZE = ${BUCKET}

  -- Brings buckets into back until it starts no later than this stamp. Returns the size of those that are no later.
  local function upTo(log, stamp)
    while log.head < log.tail and read('<d', log.back) > stamp do
      local from = max(log.head, log.tail - 4 * #log.back)
      log.back, log.tail = call('GETRANGE', log.key, from, log.tail - 1) .. log.back, from
    end
    local size = #log.back
    while size > 0 and read('<d', log.back, size - SIZE + 1) > stamp do size = size - SIZE end
    return size
  end

  -- The earliest time from which the window holds no more than level, counting borrowed buckets as they come in.
  local function fallsTo(log, level)
    local limit, load = level + EPSILON, log.total
    if load <= limit then return now end
    local arrived, back = upTo(log, now), log.back
    for at = arrived + 1, #back, SIZE do load = load - read('<d', back, at + 8) end
    -- Java Sentinel lets calls in without regard to what has been borrowed.
    if load <= limit and log.recipe.sampleCount < ${EXACT_SAMPLE_COUNT} then return now end

    local roomAt, from, size = now, log.head, 4 * SIZE
    repeat
      local isLast = from >= log.tail
      local buckets = isLast and back or call('GETRANGE', log.key, from, min(from + size, log.tail) - 1)
      for at = 1, #buckets, SIZE do
        local stamp, amount = read('<dd', buckets, at)
        local leavesAt = stamp + log.recipe.windowMs
        while arrived < #back and read('<d', back, arrived + 1) < leavesAt do
          load, arrived = load + read('<d', back, arrived + 9), arrived + SIZE
        end
        if load > limit then roomAt = leavesAt elseif arrived == #back then return roomAt end
        load = load - amount
      end
      from, size = from + size, 4 * size
    until isLast
    return roomAt
  end

  return {
    additive = true,

    open = function(key, recipe)
      local span = recipe.windowMs
      ${READ_LOG}
      -- Redis's clock has been set back. Waiting for it to catch up could refuse calls for hours.
      if newest > now + 2 * ${BORROW_HORIZON_MS} then total, head, expiresAt, held = 0, tail, 0, 0 end
      return {
        key = key, total = total, oldest = oldest, head = head, tail = tail, expiresAt = expiresAt,
        back = held > 0 and pack('<dd', newest, held) or '', changed = expired,
      }
    end,

    check = function(log, cost, rate, prioritized)
      if cost > log.recipe.limit or log.recipe.limit == 0 then return nil end
      if log.total + cost <= rate then return 0 end
      local roomAt = fallsTo(log, max(rate - cost, 0))
      if roomAt == now then return 0 end
      if prioritized and roomAt - now < ${BORROW_HORIZON_MS} then return roomAt - now, roomAt end
      return nil, roomAt - now
    end,

    commit = function(log, cost, _, countedAt)
      if cost == 0 then return end
      local span, sampleCount = log.recipe.windowMs, log.recipe.sampleCount
      local stamp, amount = ${stampOf('countedAt')}, cost
      local before, back = upTo(log, stamp), log.back
      local later = back:sub(before + 1)
      if before > 0 then
        local previous, held = read('<dd', back, before - SIZE + 1)
        if ${joins('previous', 'log.tail - log.head + #back')} then before, amount = before - SIZE, held + cost end
      end
      log.back, log.total, log.changed = back:sub(1, before) .. pack('<dd', stamp, amount) .. later, log.total + cost, true
      return countedAt
    end,

    refund = function(log, cost, countedAt)
      local span, sampleCount = log.recipe.windowMs, log.recipe.sampleCount
      local stamp = ${stampOf('countedAt')}
      if cost == 0 or stamp + span <= now then return end

      -- Its bucket has the same stamp, or is the next one if later calls joined it. Redis may also have lost it.
      local before, back = upTo(log, stamp), log.back
      if before > 0 and read('<d', back, before - SIZE + 1) == stamp then before = before - SIZE end
      if before == #back then return end
      local found, held = read('<dd', back, before + 1)
      if found ~= stamp and not (${inOneSlice('found', 'stamp')}) then return end

      local left = held - cost > EPSILON and pack('<dd', found, held - cost) or ''
      log.back = back:sub(1, before) .. left .. back:sub(before + SIZE + 1)
      log.total, log.changed = log.total - min(held, cost), true
      if log.back ~= '' then return end
      if log.head == log.tail then
        log.total = 0
      else
        log.back, log.tail = call('GETRANGE', log.key, log.tail - SIZE, log.tail - 1), log.tail - SIZE
      end
    end,

    remaining = function(log, rate) return max(0, floor(rate - log.total + EPSILON)) end,

    resetMs = function(log) return fallsTo(log, max(min(log.total, log.recipe.limit) - 1, 0)) - now end,

    save = function(log)
      if log.back == '' then return call('DEL', log.key) end
      local key, span, ttl = log.key, log.recipe.windowMs, log.recipe.ttl
      local total, oldest, head, tail, expiresAt = log.total, log.oldest, log.head, log.tail, log.expiresAt
      local older, newest, held = log.back:sub(1, -SIZE - 1), read('<dd', log.back:sub(-SIZE))
      ${WRITE_LOG}
    end,
  }
end
`;
