-- uses: notices
-- An end is told from other ends by its time, and a pause by the budget that was spent.
local sweep = key('sweep', a.sweep)
local s = hash(sweep)
local mark
if a.event == 'end' then
  if not s.finished_ms or tonumber(s.finished_ms) ~= a.finished_ms then return end
  mark = integer(a.finished_ms)
  call('HDEL', sweep, 'noticed_block', 'noticed_budget', 'block_changing')
else
  if s.paused_for ~= 'budget' or tonumber(s.max_tokens) ~= a.max_tokens or tonumber(s.max_nanos) ~= a.max_nanos then
    return
  end
  mark = integer(a.max_tokens) .. ' ' .. integer(a.max_nanos)
end
if s['noticed_' .. a.event] == mark then return end
call('HSET', sweep, 'noticed_' .. a.event, mark)
post_notice()
