-- Opens every script: it names a partition's keys, and reads the arguments that all scripts share.
--
-- KEYS: the partition's keys, then those of each lane concerned, then any of the script's own.
-- ARGV: the hints' channel, the partition's number, a run of the lanes' names, then the script's own, read in order.
-- A "run" is a count followed by that many elements, laid out so that a command can take it as it is.

local meta = KEYS[1]       -- hash: epoch, commits, replicated (see replicas.rs), edited (see edit_backlog.lua), and
                           -- leased:, done: and newest: for each lane
local heads = KEYS[2]      -- hash: id -> head
local rows = KEYS[3]       -- hash: id NUL key -> row
local mail = KEYS[4]       -- hash: id NUL number -> body
local mailboxes = KEYS[5]  -- hash: id -> (first number, next number); absent while empty
local strikes = KEYS[6]    -- hash: id -> strikes; absent while 0
local index = KEYS[7]      -- sorted set: entries, all with the score 0
local leased = KEYS[8]     -- set: the ids that some lease has
local lease_details = KEYS[9] -- hash, named `holds`: lease -> (lane or false, due time, contended, ids)
local expiry = KEYS[10]    -- sorted set: lease -> deadline, or 0 once it has lost its records
local all_lanes = KEYS[11] -- set: every lane that has had a job
local snapshot = KEYS[12]  -- hash, only during an export: token, held, and key NUL field -> its old value (see dump.rs)
local pieces = KEYS[13]    -- hash, only once a large key has been split: see pieces.lua
-- KEYS[14] never exists. While a slot is moving, Redis runs a script only if all its KEYS are still here, so it runs
-- none of these. One that ran would fail half-way at the first key that is absent, such as a piece that has moved.

local call = redis.call
local use_pieces -- pieces.lua defines it
local position = 0

local function argument()
  position = position + 1
  return ARGV[position]
end

local function number()
  return tonumber(argument())
end

-- Steps over a run whose elements are `width` arguments each, and returns its first and last position in ARGV.
local function run(width)
  local length = number() * width
  position = position + length
  return position - length + 1, position
end

local channel, partition = argument(), argument()

local lanes = {}
local own_keys = 15 + 5 * number()
for at = 15, own_keys - 1, 5 do
  lanes[#lanes + 1] = {
    name = argument(),
    due = KEYS[at],          -- sorted set: id -> due time, for jobs that are not yet sent
    sent = KEYS[at + 1],     -- set: the ids that are in some flight
    flights = KEYS[at + 2],  -- hash: flight -> (earliest due time, latest due time, deferrals, ids)
    handed = KEYS[at + 3],   -- sorted set: flight -> when it was handed out
    deferred = KEYS[at + 4], -- sorted set: flight -> when it may be handed out
  }
end

-- Lua by itself prints only 14 digits.
local function digits(value)
  return string.format('%.0f', value)
end

-- The real time, in microseconds.
local function clock()
  local time = call('TIME')
  return time[1] * 1000000 + time[2]
end

-- Epochs are 20 digits wide and compared as text, as a Lua number holds only 53 bits.
local function epoch()
  return call('HGET', meta, 'epoch') or '00000000000000000000'
end

local function raise_epoch(to)
  local current = epoch()
  call('HSET', meta, 'epoch', to > current and to or current)
end

-- Differs after a restart, a failover or a move to another node, none of which a scan's cursor survives.
local function server()
  return call('INFO', 'server'):match('run_id:(%x+)')
end

local function exists(key)
  return call('EXISTS', key) == 1
end

-- The first member of a sorted set and its score, or two falses.
local function front(key)
  local found = call('ZRANGE', key, '0', '0', 'WITHSCORES')
  return found[1] or false, tonumber(found[2]) or false
end

local function is_live(lease, now)
  return (tonumber(call('ZSCORE', expiry, lease)) or 0) > now
end

-- `unpack` fails near 8,000 values. The size is even, so that pairs stay together.
local CHUNK = 4000

-- Runs a variadic command over a list, or over the part from `first` to `last`. Returns the sum of its answers.
local function apply(command, key, list, first, last)
  local sum = 0
  last = last or #list
  for from = first or 1, last, CHUNK do
    sum = sum + call(command, key, unpack(list, from, math.min(from + CHUNK - 1, last)))
  end
  return sum
end

-- The same for a command that answers once for each element.
local function lookup(command, key, list, first, last)
  last = last or #list
  local answers
  for from = first or 1, last, CHUNK do
    local part = call(command, key, unpack(list, from, math.min(from + CHUNK - 1, last)))
    if answers then
      local count = #answers
      for i = 1, #part do answers[count + i] = part[i] end
    else
      answers = part
    end
  end
  return answers or {}
end

-- Returns a function that gives the value of `fields[at]` in a hash, for rising `at` up to `last`. It fetches ahead in
-- runs that double, so that a script which stops at some number of bytes has fetched little more than it used.
local function reader(key, fields, last)
  local before, to, size, values = 0, 0, 4, nil
  return function(at)
    if at > to then
      size = at == to + 1 and math.min(size * 2, CHUNK) or 4
      before, to = at - 1, math.min(at + size - 1, last)
      values = call('HMGET', key, unpack(fields, at, to))
    end
    return values[at - before]
  end
end

-- Looks ids up in a key that is often empty, and then answers with an empty list.
local function lookup_any(command, key, ids)
  return exists(key) and lookup(command, key, ids) or {}
end

-- Takes (time, id) pairs, and makes each job due no later than its time.
local function hasten(lane, list, first, last)
  last = last or #list
  for from = first or 1, last, CHUNK do
    call('ZADD', lane.due, 'LT', unpack(list, from, math.min(from + CHUNK - 1, last)))
  end
end

local function slice(list, first, last, step)
  local part, count = {}, 0
  for i = first, last, step or 1 do
    count = count + 1
    part[count] = list[i]
  end
  return part
end

local function push(list, first, second)
  list[#list + 1] = first
  list[#list + 1] = second
end

local function mail_field(id, sequence)
  return id .. '\0' .. digits(sequence)
end

-- The field of `snapshot` for a field of another key.
local function copy_field(key, field)
  return key:sub(#meta - #'meta' + 1) .. '\0' .. field
end

-- Opens each script that changes what a dump reads. If there is a snapshot it returns true, and has `call` copy each
-- field there before its first change: '=' and its value, or nothing if it was absent. The same look finds any pieces.
local function copy_for_snapshot()
  if call('EXISTS', snapshot, pieces) == 0 then return false end
  if exists(pieces) then use_pieces() end
  if not exists(snapshot) then return false end
  local plain_call = call
  local readers = { [index] = 'ZMSCORE' }
  for _, key in ipairs({ heads, rows, mail, mailboxes, strikes, lease_details }) do readers[key] = 'HMGET' end
  for _, lane in ipairs(lanes) do readers[lane.due], readers[lane.flights] = 'ZMSCORE', 'HMGET' end

  local function changed(words)
    local command = words[1]
    if command == 'HSET' or command == 'HSETNX' or command == 'HINCRBY' then return slice(words, 3, #words, 2) end
    if command == 'HDEL' or command == 'ZREM' then return slice(words, 3, #words) end
    if command == 'ZADD' then return slice(words, words[3] == 'LT' and 5 or 4, #words, 2) end
    if command == 'ZREMRANGEBYRANK' then return call('ZRANGE', unpack(words, 2)) end
    return {}
  end

  call = function(...)
    local _, key = ...
    local fields = readers[key] and changed({ ... }) or {}
    for i, old in ipairs(lookup(readers[key], key, fields)) do
      redis.call('HSETNX', snapshot, copy_field(key, fields[i]), old and '=' .. old or '')
    end
    return plain_call(...)
  end
  return true
end

-- Starts a lease. `lane_name` is false unless the records are leased as jobs.
local function start_lease(lease, deadline, lane_name, due, contended, ids)
  apply('SADD', leased, ids)
  call('HSET', lease_details, lease, cmsgpack.pack(lane_name, due, contended, ids))
  call('ZADD', expiry, digits(deadline), lease)
  if lane_name then call('HINCRBY', meta, 'leased:' .. lane_name, #ids) end
end

-- Forgets a lease, apart from its ids in `leased`.
local function forget(lease, lane_name, ids)
  call('HDEL', lease_details, lease)
  call('ZREM', expiry, lease)
  if lane_name then call('HINCRBY', meta, 'leased:' .. lane_name, -#ids) end
end

-- Ends a flight, apart from its ids in `sent`.
local function end_flight(lane, flight)
  call('HDEL', lane.flights, flight)
  if call('ZREM', lane.handed, flight) == 0 then call('ZREM', lane.deferred, flight) end
end

-- A hint may be lost, so an ACL that forbids the channel must not stop a script half-way.
local function hint(kind, lane, time)
  redis.pcall('PUBLISH', channel, kind .. ' ' .. partition .. ' ' .. time .. ' ' .. lane.name)
end

