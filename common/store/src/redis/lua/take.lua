-- Takes attempts from a backlog's groups in turn. When there are none, it writes only every few seconds.
-- Its further keys are the receipt, the queue's `paced`, and `running` of each of the queue's other lanes.
-- Returns: now, epoch, the attempts joined by 0xff, and the outlook.

local receipt = KEYS[own_keys + 10]
local paced = KEYS[own_keys + 11] -- sorted set: group -> when its last attempt went, in microseconds

local now = clock()
local time = number() or math.floor(now / 1000)
local known_epoch, receipt_life, asked_within, steps = argument(), argument(), number(), number()
local most, lease, taker = number(), number(), argument()
local concurrency, interval, burst = number(), number(), number()

local function reply(attempts)
  return { now, epoch(), table.concat(attempts, '\255'), outlook() }
end

-- A take's attempts are those whose leases run out at the microsecond that its receipt names.
local repeated = call('GETEX', receipt, 'PX', receipt_life)
if repeated then return reply(call('ZRANGE', taken, repeated, repeated, 'BYSCORE')) end
if epoch() > known_epoch then return reply({}) end

local function note_take()
  local asked, limits = 'asked:' .. lane.name, 'limits:' .. lane.name
  local known, given = call('HMGET', meta, asked, limits), cmsgpack.pack(concurrency or 0, interval or 0)
  if not known[1] or now - cmsgpack.unpack(known[1]) >= asked_within then
    call('HSET', meta, asked, cmsgpack.pack(now, taker))
  end
  if known[2] ~= given then
    call('HSET', meta, limits, given)
    -- Groups that the old limits held back get a turn under the new ones.
    if known[2] then call('ZUNIONSTORE', turns, '1', sizes, 'WEIGHTS', '0') end
  end
end

local function end_delays()
  local due = call('ZRANGE', delayed, '-inf', digits(time), 'BYSCORE', 'LIMIT', '0', steps)
  apply('ZREM', delayed, due)
  make_wait(due)
  local prefix = lane.name .. '\0'
  local from, to = '[' .. prefix, '(' .. prefix .. time_text(time + 1)
  local rested = call('ZRANGE', resting, from, to, 'BYLEX', 'LIMIT', '0', steps)
  apply('ZREM', resting, rested)
  for i = 1, #rested do rested[i] = rested[i]:sub(#prefix + 17) end
  give_turns(rested)
  call('ZREMRANGEBYSCORE', paced, '-inf', interval and digits(time * 1000 - burst * interval) or '+inf')
end

-- How many attempts a group's limits let it have now, up to `wanted`, and when its pace lets the first go. A group that
-- may have none leaves the round.
local function allowance(group, wanted)
  if concurrency then
    local free = concurrency - (call('HGET', running, group) or 0)
    for at = own_keys + 12, #KEYS do free = free - (call('HGET', KEYS[at], group) or 0) end
    if free <= 0 then
      call('ZADD', blocked, '0', group .. '\0' .. lane.name)
      return 0
    end
    wanted = math.min(wanted, free)
  end
  if not interval then return wanted end
  local first = (tonumber(call('ZSCORE', paced, group)) or time * 1000 - burst * interval) + interval
  if first > time * 1000 then
    call('ZADD', resting, '0', lane.name .. '\0' .. time_text(math.ceil(first / 1000)) .. group)
    return 0
  end
  return math.min(wanted, math.floor((time * 1000 - first) / interval) + 1), first
end

local attempts = {}

-- Gives the next groups one turn each, of an equal share. Returns whether there were any.
local function play_round()
  local groups = call('ZRANGE', turns, '0', most - #attempts - 1)
  if #groups == 0 then return false end
  call('ZREMRANGEBYRANK', turns, '0', #groups - 1)
  local share, again, emptied = math.floor((most - #attempts) / #groups), {}, {}
  for _, group in ipairs(groups) do
    local allowed, first = allowance(group, share)
    local from, to = under(group)
    local found = allowed > 0 and call('ZRANGE', waiting, from, to, 'BYLEX', 'LIMIT', '0', allowed + 1) or {}
    local count, before = math.min(#found, allowed), #attempts
    if count == 0 then
      steps = steps - 1
    else
      for i = 1, count do attempts[before + i] = found[i] end
      call('ZREMRANGEBYLEX', waiting, from, '[' .. found[count])
      call('HINCRBY', running, group, count)
      if first then call('ZADD', paced, digits(first + (count - 1) * interval), group) end
      if #found > count then call('ZINCRBY', sizes, -count, group) end
      table.insert(#found > count and again or emptied, group)
    end
  end
  apply('ZREM', sizes, emptied)
  give_turns(again)
  return true
end

note_take()
end_delays()
repeat until #attempts == most or steps <= 0 or not play_round()

if #attempts > 0 then
  apply('ZREM', lane.due, attempts)
  call('HINCRBY', meta, 'leased:' .. lane.name, #attempts)
  call('SET', receipt, lease_attempts(attempts, taker, now + lease), 'PX', receipt_life)
end
return reply(attempts)
