import { Shape } from './wire.js';

/** `TokenBucket`: it counts the tokens that are missing, so a bucket with no key is full. */
export const TOKEN_BUCKET = /* lua */ `
algorithms[${Shape.bucket}] = function()
  local function refillMs(recipe, tokens)
    return max(0, ceil((tokens - EPSILON / 2) * recipe.windowMs * 1000 / recipe.limit) / 1000)
  end

  local function stillMissing(recipe, spent, at)
    return max(0, min(spent, recipe.capacity) - max(now - at, 0) * recipe.limit / recipe.windowMs)
  end

  local function remaining(bucket)
    return max(0, floor(bucket.recipe.capacity - bucket.spent + EPSILON))
  end

  local function spend(bucket, tokens)
    bucket.spent, bucket.changed = max(0, bucket.spent + tokens), true
  end

  return {
    additive = true,

    open = function(key, recipe)
      local saved = call('GET', key)
      return { key = key, spent = saved and stillMissing(recipe, read('<dd', saved)) or 0 }
    end,

    check = function(bucket, cost)
      local recipe = bucket.recipe
      if cost > recipe.capacity or recipe.capacity == 0 then return nil end
      local lacking = bucket.spent + cost - recipe.capacity
      if lacking <= EPSILON then return 0 end
      return nil, refillMs(recipe, lacking)
    end,

    commit = function(bucket, cost)
      spend(bucket, cost)
      return now, bucket.spent
    end,

    -- Tokens that have refilled meanwhile are not given back again.
    refund = function(bucket, cost, at, spent)
      spend(bucket, -min(cost, stillMissing(bucket.recipe, spent, at)))
    end,

    remaining = remaining,

    resetMs = function(bucket)
      local recipe = bucket.recipe
      if recipe.limit == 0 then return 0 end
      return refillMs(recipe, min(remaining(bucket) + 1 - (recipe.capacity - bucket.spent), bucket.spent))
    end,

    save = function(bucket)
      if bucket.spent == 0 then return call('DEL', bucket.key) end
      call('SET', bucket.key, pack('<dd', bucket.spent, now), 'PX', bucket.recipe.ttl)
    end,
  }
end
`;
