-- Reads heads and rows, as many as fit some number of bytes.
-- ARGV ends with that number, an `h` or an `r` for each read in their order, a run of heads and a run of rows.

local left, kinds = number(), argument()
local head = reader(heads, slice(ARGV, run(1)))
local row = reader(rows, slice(ARGV, run(1)))

local answers, heads_read = {}, 0
for i = 1, #kinds do
  local answer
  if kinds:sub(i, i) == 'h' then
    heads_read = heads_read + 1
    answer = head(heads_read)
  else
    answer = row(i - heads_read)
  end
  if answer then left = left - #answer end
  if left < 0 then break end
  answers[i] = answer
end
return answers
