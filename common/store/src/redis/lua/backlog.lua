-- Follows the prelude in each script about a backlog, which is that of the first lane. That lane's `due` has the
-- attempts that are delayed or waiting, so that they are counted like any jobs.

local lane = lanes[1]
local delayed = KEYS[own_keys]      -- sorted set: attempt -> due time, until a take finds it due
local waiting = KEYS[own_keys + 1]  -- sorted set: attempts, all with the score 0, and so by group and in order
local sizes = KEYS[own_keys + 2]    -- sorted set: group -> how many of its attempts are waiting
local turns = KEYS[own_keys + 3]    -- sorted set: group -> its place in the round, unless it is resting or blocked
local taken = KEYS[own_keys + 4]    -- sorted set: attempt -> when its lease runs out
local takers = KEYS[own_keys + 5]   -- hash: such a time -> taker, as no two leases run out together
local progress = KEYS[own_keys + 6] -- hash: attempt -> progress
local running = KEYS[own_keys + 7]  -- hash: group -> how many of its attempts are taken
-- These two are the partition's, as an attempt that ends on one lane can let its group go on on another.
local resting = KEYS[own_keys + 8]  -- sorted set of `lane NUL time group`: the group's next turn comes at that time
local blocked = KEYS[own_keys + 9]  -- sorted set of `group NUL lane`: its next turn comes when one of its attempts ends

-- Times are 16 digits wide in `resting`, and shifted so that none is negative.
local SHIFT = 2 ^ 50

local function time_text(time)
  return string.format('%016.0f', math.max(time + SHIFT, 0))
end

-- The bounds of the members that start with a name and a NUL.
local function under(name)
  return '[' .. name .. '\0', '(' .. name .. '\1'
end

-- Returns the groups of some attempts in the order in which they first appear, and how many each has.
local function count_groups(attempts)
  local groups, counts = {}, {}
  for i = 1, #attempts do
    local group = attempts[i]:match('^%Z*')
    local count = counts[group]
    if not count then groups[#groups + 1] = group end
    counts[group] = (count or 0) + 1
  end
  return groups, counts
end

local function add_all(key, score, members)
  local list = {}
  for i = 1, #members do list[2 * i - 1], list[2 * i] = score, members[i] end
  apply('ZADD', key, list)
end

-- Leases attempts until about some time, and returns the exact one. It also looks at a few other leases and forgets
-- those that are over, so that ending an attempt need not.
local function lease_attempts(attempts, taker, deadline)
  for _, other in ipairs(call('HRANDFIELD', takers, '3')) do
    if call('ZCOUNT', taken, other, other) == 0 then call('HDEL', takers, other) end
  end
  while call('HSETNX', takers, digits(deadline), taker) == 0 do deadline = deadline + 1 end
  add_all(taken, digits(deadline), attempts)
  return digits(deadline)
end

local function taker_at(deadline)
  return call('HGET', takers, digits(deadline))
end

-- Puts groups at the end of the round, unless they are in it.
local function give_turns(groups)
  if #groups == 0 then return end
  local list, before = {}, call('HINCRBY', meta, 'turns', #groups) - #groups
  for i = 1, #groups do push(list, digits(before + i), groups[i]) end
  for from = 1, #list, CHUNK do call('ZADD', turns, 'NX', unpack(list, from, math.min(from + CHUNK - 1, #list))) end
end

local function make_wait(attempts)
  add_all(waiting, '0', attempts)
  local groups, counts = count_groups(attempts)
  local new = {}
  for _, group in ipairs(groups) do
    if tonumber(call('ZINCRBY', sizes, counts[group], group)) == counts[group] then new[#new + 1] = group end
  end
  give_turns(new)
end

local function outlook()
  local _, next = front(delayed)
  local from, to = under(lane.name)
  local rests = call('ZRANGE', resting, from, to, 'BYLEX', 'LIMIT', '0', '1')[1]
  if rests then next = math.min(next or math.huge, rests:sub(#lane.name + 2, #lane.name + 17) - SHIFT) end
  local _, expires = front(taken)
  return { call('EXISTS', turns), next, expires }
end

