-- Reads one piece of a key for a dump. Returns the next cursor, and elements whose form depends on the source.

local source, cursor = argument(), argument()
local lane = lanes[1]

local function scan(command, key, count)
  local found = call(command, key, cursor, 'COUNT', count)
  cursor = found[1]
  return found[2]
end

-- Turns each (field, value) of a scan into a list, or with nil into nothing.
local function each(found, convert)
  local elements = {}
  for i = 1, #found, 2 do elements[#elements + 1] = convert(found[i], found[i + 1]) end
  return elements
end

local function pair(field, value)
  return { field, value }
end

local sources = {}

function sources.heads() return each(scan('HSCAN', heads, 1000), pair) end

function sources.rows() return each(scan('HSCAN', rows, 1000), pair) end

function sources.strikes() return each(scan('HSCAN', strikes, 1000), pair) end

function sources.index() return each(scan('ZSCAN', index, 1000), function(entry) return entry end) end

function sources.mail()
  return each(scan('HSCAN', mailboxes, 100), function(id, box)
    local first, next = cmsgpack.unpack(box)
    local fields = {}
    for sequence = first, next - 1 do fields[#fields + 1] = mail_field(id, sequence) end
    return { id, lookup('HMGET', mail, fields) }
  end)
end

-- The sources of jobs all give (lane, due time, ids joined by NUL)s.

function sources.due()
  return each(scan('ZSCAN', lane.due, 1000), function(id, time) return { lane.name, tonumber(time), id } end)
end

function sources.flights()
  return each(scan('HSCAN', lane.flights, 20), function(_, body)
    local earliest, _, _, ids = cmsgpack.unpack(body)
    return { lane.name, earliest, table.concat(ids, '\0') }
  end)
end

function sources.leases()
  return each(scan('HSCAN', lease_details, 20), function(_, body)
    local lane_name, due, _, ids = cmsgpack.unpack(body)
    return lane_name and { lane_name, due, table.concat(ids, '\0') } or nil
  end)
end

local elements = sources[source]()
return { cursor, elements }
