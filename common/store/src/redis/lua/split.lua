-- Does one step of spreading a large key over more pieces, which pieces.lua describes. Every step leaves the key whole.
-- ARGV ends with how many fields a step may move. Then, to begin a split unless one is under way, come a key's name and
-- a piece, with how many pieces a hash is to have, or how many entries that piece of the index is to keep.
-- Returns nothing if it has worked on a split. Otherwise: (name, key, piece, number of pieces)s, of all that can split.

local HASHES = { 'heads', 'rows', 'mail', 'mailboxes', 'strikes' }
local MOST_BYTES = 2 ^ 20

local most, name, piece, goal = number(), argument(), tonumber(argument() or 0), tonumber(argument() or 0)
local stored, bounds = call('HGET', pieces, 'layout'), index .. ':bounds'
local layout = stored and cmsgpack.unpack(stored) or { counts = {}, order = { 0 }, last = 0 }
local counts, order = layout.counts, layout.order

local function save()
  call('HSET', pieces, 'layout', cmsgpack.pack(layout))
end

local function begin()
  if name == 'index' then return { name = name, piece = piece, keep = goal } end
  local from = counts[name] or 1
  if goal <= from then return nil end
  counts[name] = goal
  call('HSET', key_named(name), SPLIT_MARK, '')
  return { name = name, piece = 0, from = from }
end

-- Scans a hash's old pieces in turn, and moves each field that now belongs elsewhere. Returns whether that is done.
local function move_fields(work)
  local key, this_server = key_named(work.name), server()
  if work.server ~= this_server then work.server, work.cursor = this_server, '0' end
  -- A few at a time, as any of them may be large.
  local source, few, bytes, found = piece_key(key, work.piece), math.min(most, 10), 0, nil
  for _ = 1, most, few do
    work.cursor, found = unpack(call('HSCAN', source, work.cursor, 'COUNT', few))
    for i = 1, #found, 2 do
      local field, value = found[i], found[i + 1]
      local new = hash_of(field) % counts[work.name]
      if new ~= work.piece and field ~= SPLIT_MARK then
        call('HSET', piece_key(key, new), field, value)
        call('HDEL', source, field)
      end
      bytes = bytes + #value
    end
    if work.cursor == '0' or bytes >= MOST_BYTES then break end
  end
  if work.cursor == '0' then work.piece = work.piece + 1 end
  return work.piece == work.from
end

-- Moves a piece's last entries to the next piece, or to a new one if that is full. Returns whether that is done.
local function move_entries(work)
  local source = piece_key(index, work.piece)
  local count = math.min(call('ZCARD', source) - work.keep, most)
  if count <= 0 then return true end
  local at = position_in(order, work.piece)
  if order[at + 1] and call('ZCARD', piece_key(index, order[at + 1])) < work.keep then
    call('ZREMRANGEBYRANK', bounds, at - 1, at - 1)
  else
    layout.last = layout.last + 1
    table.insert(order, at + 1, layout.last)
  end
  local entries, scored = call('ZRANGE', source, -count, -1), {}
  for _, entry in ipairs(entries) do push(scored, '0', entry) end
  call('ZADD', bounds, '0', entries[1])
  apply('ZADD', piece_key(index, order[at + 1]), scored)
  call('ZREMRANGEBYRANK', source, -count, -1)
  return count < most
end

-- Queries would otherwise pass through ever more ranges whose cases have all left.
local function drop_empty_pieces()
  local before = #order
  for at = before, 2, -1 do
    if not exists(piece_key(index, order[at])) then
      call('ZREMRANGEBYRANK', bounds, at - 2, at - 2)
      table.remove(order, at)
    end
  end
  if #order < before then save() end
end

layout.work = layout.work or name and begin()
if layout.work then
  if (layout.work.name == 'index' and move_entries or move_fields)(layout.work) then layout.work = nil end
  save()
  return {}
end

drop_empty_pieces()
local all = {}
for _, hash in ipairs(HASHES) do
  local count = counts[hash] or 1
  for each = 0, count - 1 do all[#all + 1] = { hash, piece_key(key_named(hash), each), each, count } end
end
for _, each in ipairs(order) do all[#all + 1] = { 'index', piece_key(index, each), each, #order } end
return all
