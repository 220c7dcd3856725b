-- Reads heads and rows, as many as fit some number of bytes. Returns the epoch and those.
-- ARGV ends with that number, and any number of runs, each after the word `heads` or `rows`.

if exists(pieces) then use_pieces() end
local left, answers, count = number(), {}, 0
while position < #ARGV do
  local key, from, to = argument() == 'heads' and heads or rows, run(1)
  local value = reader(key, ARGV, to)
  for at = from, to do
    local answer = value(at)
    if answer then left = left - #answer end
    if left < 0 then return { epoch(), answers } end
    count = count + 1
    answers[count] = answer
  end
end
return { epoch(), answers }
