import { EXACT_SAMPLE_COUNT } from '../../core/statistics/geometry.js';

/**
 * `WarmUp`, around a window or a pacer. Redis does not see a queued call start, so `passes` counts it in advance,
 * under the tick in which it will.
 */
export const WARM_UP = /* lua */ `
local function warmingUp(inner)
  local function tickOf(warmth, at)
    return floor(at / warmth.recipe.windowMs)
  end

  local function sync(warmth)
    local recipe, tick = warmth.recipe, tickOf(warmth, now)
    if tick <= warmth.synced then return end
    local passed = warmth.passes[tick - 1] or 0
    local quiet = passed == 0 or (passed < recipe.coldPasses and warmth.fullTick ~= tick - 1)
    if quiet or warmth.tokens < recipe.warn then
      warmth.tokens = min(recipe.max, floor(warmth.tokens + (tick - warmth.synced) * recipe.limit))
    end
    warmth.tokens, warmth.synced = max(0, warmth.tokens - passed), tick
    for earlier in pairs(warmth.passes) do
      if earlier < tick then warmth.passes[earlier] = nil end
    end
    warmth.changed = warmth.changed or warmth.stored
  end

  local function rateOf(warmth)
    sync(warmth)
    local recipe = warmth.recipe
    if warmth.tokens <= recipe.warn then return recipe.limit end
    local ramp = recipe.max - recipe.warn
    return max(recipe.limit * ramp / ((recipe.coldFactor - 1) * (warmth.tokens - recipe.warn) + ramp), 1)
  end

  local function count(warmth, cost, startsAt)
    local tick = tickOf(warmth, startsAt)
    warmth.passes[tick], warmth.changed = max(0, (warmth.passes[tick] or 0) + cost), true
  end

  return {
    open = function(key, recipe, innerKey)
      local saved = call('GET', key)
      local tokens, scale, tickMs, synced, fullTick, passes = 0, 0, 0, 0, 0, nil
      if saved then tokens, scale, tickMs, synced, fullTick, passes = cmsgpack.unpack(saved) end
      -- After a change of threshold it stays as far along the ramp as before.
      if scale ~= recipe.max then tokens = scale == 0 and recipe.max or floor(tokens * recipe.max / scale) end
      if tickMs ~= recipe.windowMs then synced, passes = floor(now / recipe.windowMs), {} end
      local warmth = { key = key, stored = saved, tokens = tokens, synced = synced, fullTick = fullTick, passes = passes }
      warmth.inner = inner.open(innerKey, recipe)
      warmth.inner.recipe = recipe
      return warmth
    end,

    check = function(warmth, cost)
      return inner.check(warmth.inner, cost, rateOf(warmth), false)
    end,

    commit = function(warmth, cost, _, countedAt, startsAt)
      count(warmth, cost, startsAt)
      local rate = rateOf(warmth)
      local time, length = inner.commit(warmth.inner, cost, rate, countedAt)
      local warmsWhenFull = warmth.recipe.sampleCount >= ${EXACT_SAMPLE_COUNT}
      if warmsWhenFull and inner.remaining(warmth.inner, rate) < cost then warmth.fullTick = warmth.synced end
      return time, length
    end,

    refund = function(warmth, cost, time, length, missedStart)
      if missedStart > 0 then count(warmth, -cost, missedStart) end
      inner.refund(warmth.inner, cost, time, length)
      warmth.changed = true
    end,

    remaining = function(warmth) return inner.remaining(warmth.inner, rateOf(warmth)) end,

    resetMs = function(warmth) return inner.resetMs(warmth.inner) end,

    save = function(warmth)
      local recipe = warmth.recipe
      local state = cmsgpack.pack(
        warmth.tokens, recipe.max, recipe.windowMs, warmth.synced, warmth.fullTick, warmth.passes)
      call('SET', warmth.key, state, 'PX', recipe.ttl)
      if warmth.inner.changed then inner.save(warmth.inner) end
    end,
  }
end
`;
