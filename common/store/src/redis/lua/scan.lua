-- Reads one piece of a key for a dump, which with a token is of that snapshot.
-- Returns the next cursor, and for each part the kind of its key and what `parts` makes of it.

local began_on, token, source, cursor = argument(), argument(), argument(), argument()
if server() ~= began_on or token ~= '' and call('HGET', snapshot, 'token') ~= token then
  return redis.error_reply('FENCED the dump cannot go on')
end
if exists(pieces) then use_pieces() end

-- For each of a key's fields, the snapshot's copy if it has changed since.
local function copies(key, fields)
  local names = {}
  for i = 1, token == '' and 0 or #fields do names[i] = copy_field(key, fields[i]) end
  return lookup('HMGET', snapshot, names)
end

local parts, bytes = {}, 0

function parts.heads(field, value) return { field, value } end
parts.rows, parts.strikes = parts.heads, parts.heads

function parts.index(entry) return entry end

function parts.mailboxes(id, box)
  local first, next = cmsgpack.unpack(box)
  local fields = {}
  for sequence = first, next - 1 do fields[#fields + 1] = mail_field(id, sequence) end
  local bodies = lookup('HMGET', mail, fields)
  for i, copy in ipairs(copies(mail, fields)) do bodies[i] = copy and copy:sub(2) or bodies[i] end
  for _, body in ipairs(bodies) do bytes = bytes + #(body or '') end
  return { id, bodies }
end

-- Letters are given with their mailbox.
function parts.mail() end

-- Jobs are all given as (lane, due time, ids joined by NUL).

function parts.due(id, time, lane_name) return { lane_name, tonumber(time), id } end

function parts.flights(_, body, lane_name)
  local earliest, _, _, ids = cmsgpack.unpack(body)
  return { lane_name, earliest, table.concat(ids, '\0') }
end

function parts.holds(_, body)
  local lane_name, due, _, ids = cmsgpack.unpack(body)
  return lane_name and { lane_name, due, table.concat(ids, '\0') }
end

local elements = {}

local function add(name, field, value)
  local kind, lane_name = name:match('^(%a+):?(.*)')
  local part = parts[kind](field, value, lane_name)
  elements[#elements + 1] = part and { kind, part } or nil
end

local kind, key = source:match('^%a+'), key_named(source)
local counts = { mailboxes = 100, flights = 20, holds = 20 }
local command = (kind == 'index' or kind == 'due') and 'ZSCAN' or 'HSCAN'

local function add_all(found)
  for i = 2, #found, 2 do bytes = bytes + #found[i] end
  if key == snapshot then
    for i = 1, #found, 2 do
      local name, copy = found[i], found[i + 1]
      local gap = name:find('\0', 1, true)
      if gap and copy ~= '' then add(name:sub(1, gap - 1), name:sub(gap + 1), copy:sub(2)) end
    end
  else
    local changed = copies(key, slice(found, 1, #found, 2))
    for i = 1, #found / 2 do
      if not changed[i] then add(source, found[2 * i - 1], found[2 * i]) end
    end
  end
end

-- Redis serves nobody else meanwhile, and any value of a hash may have a megabyte, so those are read a few at a time.
local MOST_BYTES = 2 ^ 21
local few, found = command == 'HSCAN' and 10 or 1000, nil
for _ = 1, counts[kind] or 1000, few do
  cursor, found = unpack(call(command, key, cursor, 'COUNT', few))
  add_all(found)
  if cursor == '0' or bytes >= MOST_BYTES then break end
end
return { cursor, elements }
