import { LEASES } from './leases.js';
import { PACER } from './pacer.js';
import { TOKEN_BUCKET } from './token-bucket.js';
import { WARM_UP } from './warm-up.js';
import { WINDOW } from './window.js';

/**
 * Decides one batch, atomically and on Redis's time. `Batch` writes the request and reads the reply.
 *
 * An algorithm is a `Shaper` in Lua, made only if the batch uses it:
 *
 *     open(recipe, saved, key, pagesKey)                        the counter
 *     check(counter, cost, rate, prioritized)                   wait, borrowedAt; or nil, retryAfter
 *     commit(counter, cost, rate, countedAt, startsAt, lease)   a receipt, if a refund needs one
 *     refund(counter, cost, grantedAt, receipt, missedStart)
 *     quota(counter, rate)                                      remaining, resetMs
 *     save(counter)                                             what to store, or nil if it is as good as new
 *
 * Times are milliseconds in here, and whole microseconds on the wire, as Redis replies only with integers.
 */
export const DECIDE = /* lua */ `
local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
if micros > tonumber(ARGV[1]) then return { micros, 0 } end

local now, EPSILON = micros / 1000, 1e-9
local floor, ceil, min, max = math.floor, math.ceil, math.min, math.max
local algorithms = {}
${WINDOW}${TOKEN_BUCKET}${PACER}${WARM_UP}${LEASES}
local recipes, layout, renewals, refunds, asks = unpack(cjson.decode(ARGV[2]))
local NO_RETRY, NOT_REFUSING, LARGEST, KEYS_IN_A_READ = -1, -2, 2 ^ 52, 1000

local function toMicros(ms)
  return min(ceil(ms * 1000 - 0.001), LARGEST)
end

local made = {}
for i = 1, #recipes do
  local recipe = recipes[i]
  local algorithm = made[recipe.shape] or algorithms[recipe.shape]()
  made[recipe.shape] = algorithm
  recipe.algorithm = recipe.coldFactor and warmingUp(algorithm) or algorithm
end

-- KEYS holds a key for each counter, then the pages of each window, then a mark for a batch with refunds.
local counters, lastKey = {}, #layout
for first = 1, #layout, KEYS_IN_A_READ do
  local saved = redis.call('MGET', unpack(KEYS, first, min(first + KEYS_IN_A_READ - 1, #layout)))
  for i = first, first + #saved - 1 do
    local recipe = recipes[layout[i]]
    if recipe.shape == 'window' then lastKey = lastKey + 1 end
    counters[i] = recipe.algorithm.open(recipe, saved[i - first + 1], KEYS[i], KEYS[lastKey])
  end
end

for at = 1, #renewals, 2 do
  local counter = counters[renewals[at]]
  counter.recipe.algorithm.renew(counter, renewals[at + 1])
end

-- A client that reconnects may send a batch again before its deadline. Refunding twice would admit too much.
if #refunds > 0 and redis.call('SET', KEYS[#KEYS], '', 'NX', 'PX', ceil((ARGV[1] - micros) / 1000) + 1) then
  for at = 1, #refunds, 5 do
    local index, cost, grantedAt, receipt, missedStart = unpack(refunds, at, at + 4)
    local counter = counters[index]
    counter.recipe.algorithm.refund(counter, cost, grantedAt / 1000, receipt, missedStart / 1000)
  end
end

-- The counters that the ask in hand falls under, and what each said when last judged.
local claims, claimed, retries = {}, 0, {}

-- The longest wait and when windows count the call; or nil if any counter refuses.
local function judge(cost, prioritized)
  local longest, countedAt, refused = 0, now, false
  for i = 1, claimed do
    local counter = claims[i]
    local wait, detail = counter.recipe.algorithm.check(counter, cost, counter.recipe.limit, prioritized)
    if wait then
      retries[i] = NOT_REFUSING
      if wait > longest then longest = wait end
      if detail and detail > countedAt then countedAt = detail end
    else
      retries[i], refused = detail and toMicros(detail) or NO_RETRY, true
    end
  end
  if not refused then return longest, countedAt end
end

-- Returns the call's turn, { wait, a receipt from each counter }, unless it has neither.
local function commit(cost, wait, countedAt, lease)
  local turn = wait > 0 and { toMicros(wait) }
  for i = 1, claimed do
    local counter = claims[i]
    local recipe = counter.recipe
    local receipt = recipe.algorithm.commit(counter, cost, recipe.limit, countedAt, now + wait, lease)
    if receipt then
      turn = turn or { 0 }
      for skipped = #turn + 1, i do turn[skipped] = '' end
      turn[i + 1] = receipt
    end
  end
  return turn
end

-- An ask is a run of like calls. Once one is refused, so are the rest.
local PRIORITIZED, PEEK = 1, 2
local reply, size, at = { micros, 1 }, 2, 1
while at < #asks do
  local calls, cost, manner, lease = asks[at], asks[at + 1], asks[at + 2], asks[at + 3]
  local additive = calls > 1
  claimed = asks[at + 4]
  for i = 1, claimed do
    claims[i] = counters[asks[at + 4 + i]]
    additive = additive and claims[i].recipe.algorithm.additive
  end
  at = at + 5 + claimed

  local passed, turns = 0, nil
  if additive and manner ~= PEEK and judge(cost * calls, false) then
    commit(cost * calls, 0, now)
    passed = calls
  end
  while passed < calls do
    local wait, countedAt = judge(cost, manner == PRIORITIZED)
    if not wait then break end
    passed = passed + 1
    local turn = manner ~= PEEK and commit(cost, wait, countedAt, lease)
    if turn then
      turns = turns or {}
      for skipped = #turns + 1, passed - 1 do turns[skipped] = 0 end
      turns[passed] = turn
    end
  end

  reply[size + 1], reply[size + 2], size = passed, turns or 0, size + 2
  for i = 1, claimed do
    local counter = claims[i]
    local remaining, resetMs = counter.recipe.algorithm.quota(counter, counter.recipe.limit)
    reply[size + 1], reply[size + 2], size = max(min(remaining, LARGEST), 0), toMicros(resetMs), size + 2
    if passed < calls then reply[size + 1], size = retries[i], size + 1 end
  end
end

for i = 1, #counters do
  local counter = counters[i]
  if counter.changed then
    local recipe = counter.recipe
    local state = recipe.algorithm.save(counter)
    if state then
      redis.call('SET', KEYS[i], state, 'PX', recipe.ttl)
    elseif not recipe.algorithm.ownsKey then
      redis.call('DEL', KEYS[i])
    end
  end
end
return reply
`;
