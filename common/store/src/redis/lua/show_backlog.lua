-- Answers a query. ARGV ends with how many groups and leases to list, and runs of further groups and attempts.
-- Returns: now, the outlook, (time, taker) of the last take, (group, waiting, taken)s, and
-- (attempt, deadline, taker, progress)s.

local group_count, lease_count = number(), number()
local groups, leases = {}, {}

local largest = group_count > 0 and call('ZRANGE', sizes, '0', group_count - 1, 'REV', 'WITHSCORES') or {}
for _, group in ipairs(slice(ARGV, run(1))) do push(largest, group, call('ZSCORE', sizes, group) or 0) end
for i = 1, #largest, 2 do
  groups[#groups + 1] = { largest[i], tonumber(largest[i + 1]), call('HGET', running, largest[i]) or 0 }
end

local attempts = lease_count > 0 and call('ZRANGE', taken, '0', lease_count - 1) or {}
for _, attempt in ipairs(slice(ARGV, run(1))) do attempts[#attempts + 1] = attempt end
local reports = lookup('HMGET', progress, attempts)
for i, score in ipairs(lookup('ZMSCORE', taken, attempts)) do
  if score then leases[#leases + 1] = { attempts[i], tonumber(score), taker_at(score), reports[i] } end
end

local asked = call('HGET', meta, 'asked:' .. lane.name)
return { clock(), outlook(), asked and { cmsgpack.unpack(asked) }, groups, leases }
