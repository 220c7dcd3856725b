-- Leases records and loads them.
-- With a lane, ARGV ends with the flight and the backoff. With none, it ends with `all` or `free` and a run of ids, or
-- with `each`, a run of tokens, and a run of ids for each token.
-- Returns: now, epoch, contended, the ids joined by NUL, their heads, (position, strikes)s, (position, mail, more)s.

local lease, ttl, mail_limit, byte_limit = argument(), number(), number(), number()
local is_strict = argument() == '1'
local now = clock()
copy_for_snapshot()

-- Which of the ids another lease has (1 or 0 for each), or nil if none is leased. Expired leases lose their records
-- here, and wait with the deadline 0 for `recover` to make their jobs due.
local function find_taken(ids)
  local function look()
    local taken = lookup_any('SMISMEMBER', leased, ids)
    for i = 1, #taken do
      if taken[i] == 1 then return taken end
    end
  end
  local taken = look()
  if not taken then return nil end
  local expired = call('ZRANGE', expiry, '(0', digits(now), 'BYSCORE')
  if #expired == 0 then return taken end
  for _, other in ipairs(expired) do
    local _, _, _, lost = cmsgpack.unpack(call('HGET', lease_details, other))
    apply('SREM', leased, lost)
    call('ZADD', expiry, 'XX', '0', other)
  end
  return look()
end

-- The heads and the mail of the ids, or with `may_stop` of the first ids, as far as the byte limit goes.
local function load(ids, may_stop)
  local boxes, fields = {}, {}
  for i, box in ipairs(lookup_any('HMGET', mailboxes, ids)) do
    if box then
      local first, next = cmsgpack.unpack(box)
      boxes[i] = { #fields, next - first }
      for sequence = first, math.min(next, first + mail_limit) - 1 do
        fields[#fields + 1] = mail_field(ids[i], sequence)
      end
    end
  end
  local found, letters, left = {}, {}, byte_limit
  local head, body = reader(heads, ids, #ids), reader(mail, fields, #fields)
  local function load_mail(i, before, count)
    local bodies = {}
    for n = 1, math.min(count, mail_limit) do
      if n > 2 and left <= 0 then break end
      bodies[n] = body(before + n)
      left = left - #(bodies[n] or '')
    end
    letters[#letters + 1] = { i - 1, bodies, #bodies < count and 1 or 0 }
  end
  for i = 1, #ids do
    local value, box = head(i), boxes[i]
    found[i] = value
    if value then left = left - #value end
    if box then load_mail(i, box[1], box[2]) end
    if may_stop and left <= 0 then break end
  end
  return found, letters
end

-- The ids that no other lease has, and how many others there are.
local function find_free(ids)
  local taken, free = find_taken(ids), {}
  if not taken then return ids, 0 end
  for i, id in ipairs(ids) do
    if taken[i] ~= 1 then free[#free + 1] = id end
  end
  return free, #ids - #free
end

-- Keeps a lease of records from the log, so that it needs no sync. If a restart loses it, its commit is refused. A
-- rewritten log may have it, so its end is logged, and nothing logged may bring it back.
--
-- With replicas it must be logged: a primary that hands over to one keeps its data, and would still have the lease when
-- it is primary again. Only under strict durability does the mark show every replica. Redis cannot send several
-- commands to replicas alone, as it logs the MULTI around them.
local function keep_from_log()
  if is_strict and call('HEXISTS', meta, 'replicated') == 0 then redis.set_repl(redis.REPL_NONE) end
end

local function lease_records(some_will_do)
  local ids, contended = find_free(slice(ARGV, run(1)))
  if contended > 0 and not some_will_do then return {}, contended end
  local found, letters = load(ids, some_will_do)
  if #found < #ids then ids = slice(ids, 1, #found) end
  keep_from_log()
  if #ids > 0 then start_lease(lease, now + ttl, false, 0, contended, ids) end
  return ids, contended, found, letters
end

-- Starts many such leases with the commands of one. A token that has had a lease before is a repeat.
local function lease_each()
  local tokens, wanted, all = slice(ARGV, run(1)), {}, {}
  for i = 1, #tokens do
    wanted[i] = slice(ARGV, run(1))
    for _, id in ipairs(wanted[i]) do all[#all + 1] = id end
  end
  local earlier, taken = lookup('ZMSCORE', expiry, tokens), find_taken(all) or {}
  local ids, details, deadlines, deadline, before = {}, {}, {}, digits(now + ttl), 0
  for i, own in ipairs(wanted) do
    local is_new = not earlier[i] and #own > 0
    for at = before + 1, before + #own do is_new = is_new and taken[at] ~= 1 end
    before = before + #own
    if is_new then
      push(details, tokens[i], cmsgpack.pack(false, 0, 0, own))
      push(deadlines, deadline, tokens[i])
    end
    if is_new or (tonumber(earlier[i]) or 0) > now then
      for _, id in ipairs(own) do ids[#ids + 1] = id end
    end
  end
  keep_from_log()
  apply('SADD', leased, ids)
  apply('HSET', lease_details, details)
  apply('ZADD', expiry, deadlines)
  return ids, 0
end

local function lease_flight(lane)
  local flight, backoff = argument(), number()
  local body = call('HGET', lane.flights, flight)
  if not body then return {}, 0 end
  local earliest, latest, deferrals, jobs = cmsgpack.unpack(body)

  local handed_at = tonumber(call('ZSCORE', lane.handed, flight))
  local newest = 'newest:' .. lane.name
  if handed_at and handed_at > (tonumber(call('HGET', meta, newest)) or 0) then
    call('HSET', meta, newest, digits(handed_at))
  end
  end_flight(lane, flight)

  local ids, contended = find_free(jobs)
  local found, letters = load(ids, true)
  if #found < #jobs then
    local rest, next = {}, 1
    ids = slice(ids, 1, #found)
    for _, id in ipairs(jobs) do
      if id == ids[next] then next = next + 1 else rest[#rest + 1] = id end
    end
    local ready_at = digits(now + backoff)
    call('HSET', lane.flights, lease, cmsgpack.pack(earliest, latest, deferrals + math.min(contended, 1), rest))
    call('ZADD', lane.deferred, ready_at, lease)
    hint('deferred', lane, ready_at)
  end
  if #ids > 0 then
    apply('SREM', lane.sent, ids)
    start_lease(lease, now + ttl, lane.name, earliest, contended, ids)
  end
  return ids, contended, found, letters
end

local function load_strikes(ids)
  local struck = {}
  for i, count in ipairs(lookup_any('HMGET', strikes, ids)) do
    if count then struck[#struck + 1] = { i - 1, count } end
  end
  return struck
end

local ids, contended, found, letters
local repeated = call('HGET', lease_details, lease)
if repeated then
  if not is_live(lease, now) then return redis.error_reply('FENCED the lease has expired') end
  contended, ids = select(3, cmsgpack.unpack(repeated))
elseif lanes[1] then
  ids, contended, found, letters = lease_flight(lanes[1])
else
  local how = argument()
  if how == 'each' then
    ids, contended = lease_each()
  else
    ids, contended, found, letters = lease_records(how == 'free')
  end
end

if not found then found, letters = load(ids, false) end
return { now, epoch(), contended, table.concat(ids, '\0'), found, load_strikes(ids), letters }
