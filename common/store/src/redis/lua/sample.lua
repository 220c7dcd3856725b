-- Picks elements of a key at random, and adds up the bytes that MIGRATE would send for them before compression.
-- It runs without the prelude. KEYS: the key. ARGV: its type, how many to pick, and the most that one may count for.
-- Returns: how many elements the key has, how many were picked, and their bytes.

local key, kind, most = KEYS[1], ARGV[1], tonumber(ARGV[3])
local commands = {
  hash = { 'HLEN', 'HRANDFIELD' }, zset = { 'ZCARD', 'ZRANDMEMBER' }, set = { 'SCARD', 'SRANDMEMBER' },
}
local count, pick = unpack(commands[kind])

local picked, bytes = redis.call(pick, key, ARGV[2]), 0
for _, element in ipairs(picked) do
  -- Lengths take about two bytes each, and a score eight.
  local rest = kind == 'hash' and 2 + redis.call('HSTRLEN', key, element) or kind == 'zset' and 8 or 0
  bytes = bytes + math.min(2 + #element + rest, most)
end
return { redis.call(count, key), #picked, bytes }
