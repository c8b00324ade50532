import { EPSILON } from '../../core/statistics/sliding-window.js';
import { LEASES } from './leases.js';
import { PACER } from './pacer.js';
import { TOKEN_BUCKET } from './token-bucket.js';
import { WARM_UP } from './warm-up.js';
import { WINDOW } from './window.js';
import { Action, DOUBLE, NO_RETRY, NOT_REFUSING, RECIPE_FIELDS, Shape } from './wire.js';

/**
 * Makes the function that can take any step of a request. An algorithm is a `Shaper` in Lua:
 *
 *     open(key, recipe, secondKey)                              the counter
 *     check(counter, cost, rate, prioritized)                   wait, borrowedAt; or nil, retryAfter
 *     commit(counter, cost, rate, countedAt, startsAt, lease)   the receipt, if a refund needs one: time, length
 *     refund(counter, cost, time, length, missedStart, lease)
 *     remaining(counter, rate), resetMs(counter)
 *     save(counter)                                             called if the counter has set `changed`
 *
 * It is `additive` if calls that pass as one would also pass one by one.
 */
export const MAKE_STEP = /* lua */ `
function()
  local EPSILON, ceil, min, max = ${EPSILON}, math.ceil, math.min, math.max
  local algorithms, made, recipes = {}, {}, {}
${WINDOW}${TOKEN_BUCKET}${PACER}${WARM_UP}${LEASES}
  local function recipeAt(at)
    if not recipes[at] then
      local ${RECIPE_FIELDS.join(', ')} = read('<${'d'.repeat(RECIPE_FIELDS.length)}', request, at)
      made[shape] = made[shape] or algorithms[shape]()
      recipes[at] = {
        ${RECIPE_FIELDS.map((field) => `${field} = ${field}`).join(', ')},
        algorithm = coldFactor > 0 and warmingUp(made[shape]) or made[shape],
      }
    end
    return recipes[at]
  end

  -- The longest wait and when windows count the call; or nil if any counter refuses.
  local function judge(counters, cost, prioritized)
    local longest, countedAt, refused = 0, now, false
    for _, counter in ipairs(counters) do
      local wait, detail = counter.recipe.algorithm.check(counter, cost, counter.recipe.limit, prioritized)
      if wait then
        longest, countedAt, counter.retry = max(longest, wait), max(countedAt, detail or now), nil
      else
        refused, counter.retry = true, detail or ${NO_RETRY}
      end
    end
    if not refused then return longest, countedAt end
  end

  -- Returns the call's turn.
  local function commit(counters, cost, wait, countedAt, lease)
    local turn = pack('<d', wait)
    for _, counter in ipairs(counters) do
      local recipe = counter.recipe
      local time, length = recipe.algorithm.commit(counter, cost, recipe.limit, countedAt, now + wait, lease)
      turn = turn .. pack('<dd', time or now, length or 0)
    end
    return turn
  end

  -- The calls of an ask are alike, so once one is refused, so are the rest.
  local function ask(counters, action, calls, cost, lease)
    local together, passed, answer = calls > 1, 0, {}
    for _, counter in ipairs(counters) do together = together and counter.recipe.algorithm.additive end
    if together and judge(counters, cost * calls, false) then
      passed, answer[1] = calls, commit(counters, cost * calls, 0, now)
    end
    while passed < calls do
      local wait, countedAt = judge(counters, cost, action == ${Action.askPrioritized})
      if not wait then break end
      passed = passed + 1
      if action ~= ${Action.peek} then answer[passed] = commit(counters, cost, wait, countedAt, lease) end
    end

    local turns = #answer
    for i, counter in ipairs(counters) do
      local algorithm = counter.recipe.algorithm
      local remaining = algorithm.remaining(counter, counter.recipe.limit)
      answer[turns + i] = pack('<ddd', remaining, algorithm.resetMs(counter), counter.retry or ${NOT_REFUSING})
    end
    return pack('<dd', passed, turns) .. table.concat(answer)
  end

  -- A client that reconnects may send a request again before its deadline. Refunding twice would admit too much.
  local firstTime
  local function isFirstTime(mark)
    if firstTime == nil then firstTime = call('SET', mark, '', 'NX', 'PX', ceil(deadline - now) + 1) end
    return firstTime
  end

  -- Returns the answer, and where the next step and its first key are.
  return function(at, key)
    local action, calls, cost, lease, claims, at = read('<ddddd', request, at)
    local counters, answer, mark = {}, '', KEYS[key]
    if action == ${Action.refund} then key = key + 1 end
    for i = 1, claims do
      local recipe = recipeAt((read('<d', request, at)))
      counters[i] = recipe.algorithm.open(KEYS[key], recipe, KEYS[key + 1])
      counters[i].recipe = recipe
      at, key = at + ${DOUBLE}, key + (recipe.coldFactor > 0 and 2 or 1)
    end

    local first = counters[1]
    if action == ${Action.renew} then
      first.recipe.algorithm.renew(first, lease)
    elseif action == ${Action.refund} then
      local time, length, missedStart, after = read('<ddd', request, at)
      if first.recipe.shape == ${Shape.leases} or isFirstTime(mark) then
        first.recipe.algorithm.refund(first, cost, time, length, missedStart, lease)
      end
      at = after
    else
      answer = ask(counters, action, calls, cost, lease)
    end

    for _, counter in ipairs(counters) do
      if counter.changed then counter.recipe.algorithm.save(counter) end
    end
    return answer, at, key
  end
end
`;
