-- Follows the prelude. A Cluster cannot move a very large key to another node, so split.lua spreads one over pieces.
-- This has `call` send each command to the pieces that it concerns, so that other scripts still see one key.
--
-- Piece 0 is the key itself, and piece N is KEY:N. A field of a hash belongs in the piece that its SHA-1 gives, modulo
-- the number of pieces. Each piece of the index has one range of its entries. The field `layout` of `pieces` has:
--   counts  name of a hash -> its number of pieces, a power of two
--   order   the index's pieces, lowest range first. The sorted set `index:bounds` has where each but the first begins
--   last    the highest number that a piece of the index has had
--   work    the split that is under way, if any

-- Piece 0 of a split hash has this field, which no id can be. So EXISTS finds the hash, and query.rs sees the split.
local SPLIT_MARK = '\255'

local function key_named(name)
  return meta:sub(1, -#'meta' - 1) .. name
end

local function piece_key(key, piece)
  return piece == 0 and key or key .. ':' .. piece
end

local function hash_of(field)
  return tonumber(redis.sha1hex(field):sub(1, 7), 16)
end

local function position_in(list, value)
  for at = 1, #list do
    if list[at] == value then return at end
  end
end

function use_pieces()
  local layout = cmsgpack.unpack(call('HGET', pieces, 'layout'))
  local order, work, bounds = layout.order, layout.work, index .. ':bounds'
  local counts, growing = { [index] = layout.last > 0 and #order or nil }, work and key_named(work.name)
  for name, count in pairs(layout.counts) do counts[key_named(name)] = count end

  -- Redis compares, as Lua would order texts by the server's locale.
  local function position_of(entry)
    return redis.call('ZLEXCOUNT', bounds, '-', '[' .. entry) + 1
  end

  -- While a hash gains pieces, a field is used in its old piece until split.lua has moved it.
  local function piece_of(key, field)
    if key == index then return order[position_of(field)] end
    local hash = hash_of(field)
    local new = hash % counts[key]
    local old = key == growing and hash % work.from or new
    local is_unmoved = old ~= new and old >= work.piece and redis.call('HEXISTS', piece_key(key, old), field) == 1
    return is_unmoved and old or new
  end

  -- For a command whose elements are `width` arguments each, of which the one at `offset` is the field.
  local function by_field(width, offset)
    return function(command, key, ...)
      local words, parts = { ... }, {}
      for at = 1, #words, width do
        local piece = piece_of(key, words[at + offset])
        local part = parts[piece] or { places = {} }
        for i = at, at + width - 1 do part[#part + 1] = words[i] end
        parts[piece], part.places[#part.places + 1] = part, (at - 1) / width + 1
      end
      local sum, answers = 0, {}
      for piece, part in pairs(parts) do
        local answer = redis.call(command, piece_key(key, piece), unpack(part))
        if #part == #words then return answer end
        if type(answer) == 'number' then
          sum, answers = sum + answer, nil
        else
          for i, place in ipairs(part.places) do answers[place] = answer[i] end
        end
      end
      return answers or sum
    end
  end

  local fields, field_pairs = by_field(1, 0), by_field(2, 0)
  local routes = {
    HGET = fields, HMGET = fields, HEXISTS = fields, HDEL = fields, ZMSCORE = fields, ZREM = fields,
    HSET = field_pairs, HSETNX = field_pairs, HINCRBY = field_pairs, ZADD = by_field(2, 1), EXISTS = redis.call,
  }

  function routes.ZLEXCOUNT(command, key, from, to)
    local sum = 0
    for at = position_of(from:sub(2)), position_of(to:sub(2)) do
      sum = sum + redis.call(command, piece_key(key, order[at]), from, to)
    end
    return sum
  end

  -- Only as `ZRANGE index from to BYLEX LIMIT 0 limit`.
  function routes.ZRANGE(command, key, from, to, _, _, _, limit)
    local found = {}
    for at = position_of(from:sub(2)), position_of(to:sub(2)) do
      local part = redis.call(command, piece_key(key, order[at]), from, to, 'BYLEX', 'LIMIT', 0, digits(limit - #found))
      for _, entry in ipairs(part) do found[#found + 1] = entry end
      if #found == tonumber(limit) then break end
    end
    return found
  end

  -- The cursor is PIECE:CURSOR. A split only moves fields to a piece that is scanned later, so a scan misses none.
  function routes.HSCAN(command, key, cursor, ...)
    local piece, within = cursor:match('^(%d+):(%d+)$')
    piece, within = tonumber(piece) or 0, within or cursor
    local at = key ~= index and piece + 1 or position_in(order, piece)
    -- The piece was empty and has been dropped, so the scan has lost its place.
    if not at then return { '0:0', {} } end
    local next, found = unpack(redis.call(command, piece_key(key, piece), within, ...))
    for i = #found - 1, 1, -2 do
      if found[i] == SPLIT_MARK then table.remove(found, i); table.remove(found, i) end
    end
    if next ~= '0' then return { piece .. ':' .. next, found } end
    return { at == counts[key] and '0' or (key == index and order[at + 1] or at) .. ':0', found }
  end
  routes.ZSCAN = routes.HSCAN

  call = function(command, ...)
    if not counts[(...) or ''] then return redis.call(command, ...) end
    return assert(routes[command], 'pieces.lua cannot route this command')(command, ...)
  end
end

