/** `Concurrency`: each call in flight is a member of a sorted set, scored by when it lapses unless renewed. */
export const LEASES = /* lua */ `
function algorithms.leases()
  local function renew(leases, lease)
    local lapsesAt = floor(now) + leases.recipe.ttl
    leases.inFlight = leases.inFlight + redis.call('ZADD', leases.key, lapsesAt, lease)
    leases.changed = true
  end

  return {
    ownsKey = true,

    open = function(recipe, _, key)
      redis.call('ZREMRANGEBYSCORE', key, '-inf', floor(now))
      return { recipe = recipe, changed = false, key = key, inFlight = redis.call('ZCARD', key) }
    end,

    check = function(leases, cost, limit)
      if leases.inFlight + (leases.recipe.weighs and max(cost, 1) or 1) <= limit then return 0 end
    end,

    commit = function(leases, _, _, _, _, lease) renew(leases, lease) end,

    renew = renew,

    refund = function(leases, _, _, lease)
      leases.inFlight = leases.inFlight - redis.call('ZREM', leases.key, lease)
    end,

    quota = function(leases, limit) return floor(limit - leases.inFlight), 0 end,

    save = function(leases) redis.call('PEXPIRE', leases.key, leases.recipe.ttl) end,
  }
end
`;
