-- Lists the index's groups by skipping from the first entry of one to the first of the next. It starts at the name
-- `start` and stops after `most` groups, as Redis serves nobody else meanwhile.
-- Returns (name, count, count after, first entry after)s.

local prefix, start, most = argument(), argument(), tonumber(argument())
local has_after, after = argument() == '1', argument()
if exists(pieces) then use_pieces() end

local function first_entry(from, to)
  return call('ZRANGE', index, from, to, 'BYLEX', 'LIMIT', '0', '1')[1] or false
end

local groups = {}
local past_prefix = '(' .. prefix .. '\255'
local entry = first_entry('[' .. start, past_prefix)
while entry and #groups < most do
  local name = string.match(entry, '^%Z*')
  local past_group = '(' .. name .. '\1'
  local count = call('ZLEXCOUNT', index, '[' .. entry, past_group)
  if has_after then
    local from = '(' .. name .. '\0' .. after
    groups[#groups + 1] = { name, count, call('ZLEXCOUNT', index, from, past_group), first_entry(from, past_group) }
  else
    groups[#groups + 1] = { name, count, count, entry }
  end
  entry = first_entry('[' .. name .. '\1', past_prefix)
end
return groups
