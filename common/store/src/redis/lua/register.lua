-- Creates the namespace unless it exists, and raises its format to `at_least`. Returns its format and its number of
-- partitions.

local format, partitions, at_least = argument(), argument(), number()

if call('HSETNX', meta, 'format', format) == 1 then call('HSET', meta, 'partitions', partitions) end
if tonumber(call('HGET', meta, 'format')) < at_least then call('HSET', meta, 'format', at_least) end
return call('HMGET', meta, 'format', 'partitions')
