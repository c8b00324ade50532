import { EPSILON } from '../../core/statistics/sliding-window.js';
import { BUCKET, joins, READ_LOG, stampOf, WRITE_LOG } from './bucket-log.js';
import { MAKE_STEP } from './steps.js';
import { Action, NOT_REFUSING } from './wire.js';

/**
 * Takes the steps of one request, atomically and on Redis's time. `wire.ts` describes the messages.
 *
 * Redis builds a script's functions anew on each call, which would cost more than a decision does. So the commonest
 * step, calls that fit in a fail-fast window, is taken with none.
 */
export const DECIDE = /* lua */ `
local call, pack, read, floor = redis.call, struct.pack, struct.unpack, math.floor
local time = call('TIME')
local now = (time[1] * 1000000 + time[2]) / 1000
local request = ARGV[1]
local deadline, at = read('<dd', request)
if now > deadline then return pack('<dd', now, 0) end

local answers, nextKey, step = nil, 1, nil
while at < #request do
  local action, calls, cost, _, _, recipeAt, after = read('<dddddd', request, at)
  local answer
  if action == ${Action.askWindow} then
    local limit, span, sampleCount, ttl = read('<dddd', request, recipeAt)
    local key, amount = KEYS[nextKey], calls * cost
    ${READ_LOG}
    if total + amount <= limit and newest <= now then
      local stamp, older = ${stampOf('now')}, ''
      if held > 0 and not ${joins('newest', `tail - head + ${BUCKET}`)} then
        older, held = pack('<dd', newest, held), 0
      end
      total, newest, held = total + amount, stamp, held + amount
      ${WRITE_LOG}
      local remaining, resetMs = floor(limit - total + ${EPSILON}), oldest + span - now
      if after > #request and not answers then return pack('<ddddddd', now, 1, calls, 0, remaining, resetMs, ${NOT_REFUSING}) end
      answer = pack('<ddddd', calls, 0, remaining, resetMs, ${NOT_REFUSING})
      at, nextKey = after, nextKey + 1
    end
  end
  if not answer then
    step = step or (${MAKE_STEP})()
    answer, at, nextKey = step(at, nextKey)
  end
  answers = answers or { pack('<dd', now, 1) }
  answers[#answers + 1] = answer
end
if answers then return table.concat(answers) end
call('SET', KEYS[1], '', 'PX', 1)
return pack('<dd', now, 1)
`;
