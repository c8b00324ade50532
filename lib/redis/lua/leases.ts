import { Shape } from './wire.js';

/** `Concurrency`: each call in flight is a member of a sorted set, scored by when it lapses unless renewed. */
export const LEASES = /* lua */ `
algorithms[${Shape.leases}] = function()
  local function renew(leases, lease)
    local lapsesAt = floor(now) + leases.recipe.ttl
    leases.inFlight = leases.inFlight + call('ZADD', leases.key, lapsesAt, lease)
    leases.changed = true
  end

  return {
    open = function(key)
      call('ZREMRANGEBYSCORE', key, '-inf', floor(now))
      return { key = key, inFlight = call('ZCARD', key) }
    end,

    check = function(leases, cost, limit)
      if leases.inFlight + (leases.recipe.weighs == 1 and max(cost, 1) or 1) <= limit then return 0 end
    end,

    commit = function(leases, _, _, _, _, lease) renew(leases, lease) end,

    renew = renew,

    refund = function(leases, _, _, _, _, lease)
      call('ZREM', leases.key, lease)
    end,

    remaining = function(leases, limit) return max(0, floor(limit - leases.inFlight)) end,

    resetMs = function() return 0 end,

    save = function(leases) call('PEXPIRE', leases.key, leases.recipe.ttl) end,
  }
end
`;
