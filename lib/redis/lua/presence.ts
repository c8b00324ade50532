/**
 * Marks the instance `ARGV[1]` as present for `ARGV[2]` ms; 0 takes it off the list. Replies with Redis's time,
 * whether the instance was missing, and how many are present.
 */
export const PRESENCE = /* lua */ `
local time = redis.call('TIME')
local micros = time[1] * 1000000 + time[2]
local now, forMs = math.floor(micros / 1000), tonumber(ARGV[2])
local wasMissing = redis.call('ZADD', KEYS[1], now + forMs, ARGV[1])
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
if forMs > 0 then redis.call('PEXPIRE', KEYS[1], forMs) end
return { micros, wasMissing, redis.call('ZCARD', KEYS[1]) }
`;
