-- Applies a commit. Its own key is the receipt. The steps at the end read the arguments, in the order of commit.rs.
-- Returns 1, or 0 if it must be repeated as a snapshot is being taken.

local receipt, receipt_life = KEYS[#KEYS], argument()

-- Renewing the receipt is a write, so that the WAIT after a repeat covers the commit that it repeats.
if call('PEXPIRE', receipt, receipt_life) == 1 then return 1 end

if copy_for_snapshot() and call('HEXISTS', snapshot, 'held') == 1 then return 0 end

local now = clock()
local leases = slice(ARGV, run(1))
for _, deadline in ipairs(lookup('ZMSCORE', expiry, leases)) do
  if (tonumber(deadline) or 0) <= now then return redis.error_reply('FENCED the lease has expired') end
end

-- Reads a run of (row, value)s, where an empty value stands for no row.
local expected_from, expected_to = run(2)
for i, row in ipairs(lookup('HMGET', rows, slice(ARGV, expected_from, expected_to, 2))) do
  if (row or '') ~= ARGV[expected_from + 2 * i - 1] then return redis.error_reply('FENCED a row has changed') end
end

local function end_leases()
  local freed, jobs = {}, {}
  for _, body in ipairs(lookup('HMGET', lease_details, leases)) do
    local lane_name, _, _, ids = cmsgpack.unpack(body)
    if #freed == 0 then freed = ids else for _, id in ipairs(ids) do freed[#freed + 1] = id end end
    if lane_name then jobs[lane_name] = (jobs[lane_name] or 0) + #ids end
  end
  apply('SREM', leased, freed)
  apply('HDEL', lease_details, leases)
  apply('ZREM', expiry, leases)
  for lane_name, count in pairs(jobs) do
    call('HINCRBY', meta, 'leased:' .. lane_name, -count)
    call('HINCRBY', meta, 'done:' .. lane_name, count)
  end
end

-- Reads a run of (field, value)s to set, and a run of fields to delete.
local function change(hash)
  apply('HSET', hash, ARGV, run(2))
  apply('HDEL', hash, ARGV, run(1))
end

-- Reads a run of (id, count)s.
local function consume_mail()
  local from, to = run(2)
  local ids = slice(ARGV, from, to, 2)
  local fields, shorter, emptied = {}, {}, {}
  for i, box in ipairs(lookup('HMGET', mailboxes, ids)) do
    if box then
      local first, next = cmsgpack.unpack(box)
      local kept = math.min(first + ARGV[from + 2 * i - 1], next)
      for sequence = first, kept - 1 do fields[#fields + 1] = mail_field(ids[i], sequence) end
      if kept < next then push(shorter, ids[i], cmsgpack.pack(kept, next)) else emptied[#emptied + 1] = ids[i] end
    end
  end
  apply('HDEL', mail, fields)
  apply('HSET', mailboxes, shorter)
  apply('HDEL', mailboxes, emptied)
end

-- Reads a run of (time, id)s to set, and a run of ids to remove. A record with mail left keeps its wake-up.
local function set_due_times(lane, mail_remains)
  local from, to = run(2)
  if not mail_remains then
    apply('ZADD', lane.due, ARGV, from, to)
    apply('ZREM', lane.due, ARGV, run(1))
    return
  end
  local exact, earlier, removed = {}, {}, {}
  for i, box in ipairs(lookup('HMGET', mailboxes, slice(ARGV, from + 1, to, 2))) do
    push(box and earlier or exact, ARGV[from + 2 * i - 2], ARGV[from + 2 * i - 1])
  end
  from, to = run(1)
  for i, box in ipairs(lookup('HMGET', mailboxes, ARGV, from, to)) do
    if not box then removed[#removed + 1] = ARGV[from + i - 1] end
  end
  apply('ZADD', lane.due, exact)
  hasten(lane, earlier)
  apply('ZREM', lane.due, removed)
end

-- Reads a run of distinct ids, then a run of bodies for each.
local function append_mail()
  local ids = slice(ARGV, run(1))
  local bodies, longer = {}, {}
  for i, box in ipairs(lookup('HMGET', mailboxes, ids)) do
    local first, next = 0, 0
    if box then first, next = cmsgpack.unpack(box) end
    local from, to = run(1)
    for at = from, to do
      push(bodies, mail_field(ids[i], next), ARGV[at])
      next = next + 1
    end
    push(longer, ids[i], cmsgpack.pack(first, next))
  end
  apply('HSET', mail, bodies)
  apply('HSET', mailboxes, longer)
end

-- Reads a count of new leases, and for each a run of ids, its token, ttl, lane and due time.
local function keep()
  for _ = 1, number() do
    local ids = slice(ARGV, run(1))
    local lease, ttl, lane_name, due = argument(), number(), argument(), number()
    start_lease(lease, now + ttl, lane_name, due, 0, ids)
    call('SADD', all_lanes, lane_name)
  end
end

end_leases()
change(heads)
change(rows)
change(strikes)
apply('ZREM', index, ARGV, run(1))
apply('ZADD', index, ARGV, run(2))
consume_mail()
local mail_remains = exists(mailboxes)
for _, lane in ipairs(lanes) do
  set_due_times(lane, mail_remains)
  hasten(lane, ARGV, run(2))
  local earliest = argument()
  if earliest ~= '' then
    call('SADD', all_lanes, lane.name)
    hint('due', lane, earliest)
  end
end
append_mail()
keep()
local loaded_epoch = argument()
if loaded_epoch ~= '' then raise_epoch(loaded_epoch) end
call('HINCRBY', meta, 'commits', 1)
call('SET', receipt, '1', 'PX', receipt_life)
return 1
