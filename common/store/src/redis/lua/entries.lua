-- Reads a run of (from, to, limit) ranges of the index.

if exists(pieces) then use_pieces() end
local ranges = {}
local first, last = run(3)
for at = first, last, 3 do
  ranges[#ranges + 1] = call('ZRANGE', index, ARGV[at], ARGV[at + 1], 'BYLEX', 'LIMIT', '0', ARGV[at + 2])
end
return ranges
