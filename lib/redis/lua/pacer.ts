import { Shape } from './wire.js';

/**
 * `Pacer`: the last turn given out is `lead` ms after `at`.
 *
 * Turns given back from the middle of the queue are kept as `gaps`, in order and each `{ its end, its length }`, and are handed
 * out again if everything behind them is given back too. Every step reads them all, so only the last few are kept.
 */
export const PACER = /* lua */ `
algorithms[${Shape.pacer}] = function()
  local SAME_TIME_MS, MOST_GAPS = 0.001, 32

  local function waitFor(pace, costMs)
    return max(0, pace.lead + costMs - (now - pace.at))
  end

  local function toNanosecond(ms)
    return floor(ms * 1e6 + 0.5) / 1e6
  end

  local function meet(a, b)
    return math.abs(a - b) < SAME_TIME_MS
  end

  return {
    open = function(key)
      local saved = call('GET', key)
      local at, lead, gaps = 0, -math.huge, nil
      if saved then at, lead, gaps = cmsgpack.unpack(saved) end
      return { key = key, at = min(at, now), lead = lead, gaps = gaps or {} }
    end,

    check = function(pace, cost, rate)
      if rate == 0 then return nil end
      if cost == 0 then return 0 end
      local recipe = pace.recipe
      local wait = toNanosecond(waitFor(pace, recipe.windowMs * cost / rate))
      if wait > recipe.maxWaitMs then return nil, wait - recipe.maxWaitMs end
      return wait
    end,

    commit = function(pace, cost, rate)
      if cost == 0 then return end
      local costMs = pace.recipe.windowMs * cost / rate
      pace.lead, pace.at, pace.changed = waitFor(pace, costMs), now, true
      if pace.lead == 0 then pace.gaps = {} end
      return now + pace.lead, costMs
    end,

    refund = function(pace, cost, ends, length)
      if cost == 0 or pace.at == 0 then return end
      local gaps, earlier, forgottenBy = {}, 0, now - pace.recipe.windowMs - pace.recipe.maxWaitMs
      for _, gap in ipairs(pace.gaps) do
        if meet(gap[1], ends - length) then
          length = length + gap[2]
        elseif meet(gap[1] - gap[2], ends) then
          ends, length = gap[1], length + gap[2]
        elseif gap[1] > forgottenBy then
          gaps[#gaps + 1] = gap
          if gap[1] < ends then earlier = #gaps end
        end
      end
      if meet(ends, pace.at + pace.lead) then
        pace.lead = pace.lead - length
      else
        table.insert(gaps, earlier + 1, { ends, length })
        if #gaps > MOST_GAPS then table.remove(gaps, 1) end
      end
      pace.gaps, pace.changed = gaps, true
    end,

    remaining = function(pace, rate)
      if rate == 0 then return 0 end
      local costMs = pace.recipe.windowMs / rate
      return max(0, floor(toNanosecond((pace.recipe.maxWaitMs - waitFor(pace, costMs)) / costMs)) + 1)
    end,

    resetMs = function(pace)
      if pace.recipe.limit == 0 then return 0 end
      local costMs = pace.recipe.windowMs / pace.recipe.limit
      return min(waitFor(pace, costMs), costMs)
    end,

    save = function(pace)
      call('SET', pace.key, cmsgpack.pack(pace.at, pace.lead, pace.gaps), 'PX', pace.recipe.ttl)
    end,
  }
end
`;
