import { EPSILON } from '../../core/statistics/sliding-window.js';
import { BUCKET_LOG } from './bucket-log.js';
import { STEPS } from './steps.js';
import { Action, NOT_REFUSING } from './wire.js';

/**
 * Takes the steps of one request, atomically and on Redis's time. `wire.ts` describes the messages.
 *
 * Redis builds a script's functions anew on each call, which would cost more than a decision does. So the commonest
 * step, calls that fit in a fail-fast window, is taken before the others' functions are made.
 */
export const DECIDE = /* lua */ `
local call, pack, read, floor = redis.call, struct.pack, struct.unpack, math.floor
local time = call('TIME')
local now = (time[1] * 1000000 + time[2]) / 1000
local request = ARGV[1]
local deadline, at = read('<dd', request)
if now > deadline then return pack('<dd', now, 0) end
${BUCKET_LOG}${STEPS}
local reply, size, key, step = { pack('<dd', now, 1), '' }, 1, 1, nil
while at < #request do
  local action, calls, cost, _, _, recipeAt, after = read('<dddddd', request, at)
  local answer
  if action == ${Action.askWindow} then
    local limit, span, sampleCount, ttl = read('<dddd', request, recipeAt)
    local log = openLog(KEYS[key], span)
    local room, back = limit - log.total - calls * cost, log.back
    if room >= 0 and (back == '' or read('<d', back) <= now) then
      addToLog(log, calls * cost, now, #back, span, sampleCount)
      saveLog(log, span, ttl)
      answer = pack('<ddddd', calls, 0, floor(room + ${EPSILON}), log.oldest + span - now, ${NOT_REFUSING})
      at, key = after, key + 1
    end
  end
  if not answer then
    step = step or makeStep()
    answer, at, key = step(at, key)
  end
  size = size + 1
  reply[size] = answer
end
return table.concat(reply)
`;
