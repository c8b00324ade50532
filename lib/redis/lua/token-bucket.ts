import { Shape } from './wire.js';

/** `TokenBucket`: it counts the tokens that are missing, so a bucket with no key is full. */
export const TOKEN_BUCKET = /* lua */ `
algorithms[${Shape.bucket}] = function()
  local function refillMs(recipe, tokens)
    return max(0, ceil((tokens - EPSILON / 2) * recipe.windowMs * 1000 / recipe.limit) / 1000)
  end

  local function spend(bucket, tokens)
    bucket.spent, bucket.changed = max(0, bucket.spent + tokens), true
  end

  return {
    additive = true,

    open = function(key, recipe)
      local spent, saved = 0, call('GET', key)
      if saved then
        local before, at = read('<dd', saved)
        spent = max(0, min(before, recipe.capacity) - max(now - at, 0) * recipe.limit / recipe.windowMs)
      end
      return { key = key, spent = spent }
    end,

    check = function(bucket, cost)
      local recipe = bucket.recipe
      if cost > recipe.capacity or recipe.capacity == 0 then return nil end
      local lacking = bucket.spent + cost - recipe.capacity
      if lacking <= EPSILON then return 0 end
      return nil, refillMs(recipe, lacking)
    end,

    commit = spend,

    refund = function(bucket, cost) spend(bucket, -cost) end,

    quota = function(bucket)
      local recipe = bucket.recipe
      if recipe.limit == 0 then return 0, 0 end
      local held = recipe.capacity - bucket.spent
      local remaining = max(0, floor(held + EPSILON))
      return remaining, refillMs(recipe, min(remaining + 1 - held, bucket.spent))
    end,

    save = function(bucket)
      if bucket.spent == 0 then return call('DEL', bucket.key) end
      call('SET', bucket.key, pack('<dd', bucket.spent, now), 'PX', bucket.recipe.ttl)
    end,
  }
end
`;
