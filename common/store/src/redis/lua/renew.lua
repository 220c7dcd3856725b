-- Extends a lease that has not expired.

local lease, ttl = argument(), number()
local now = clock()

if not is_live(lease, now) then return redis.error_reply('FENCED the lease has expired') end
return call('ZADD', expiry, 'XX', digits(now + ttl), lease)
