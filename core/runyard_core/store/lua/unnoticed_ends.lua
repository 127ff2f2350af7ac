local since_ms = math.max(now - a.within_ms, tonumber(call('HGET', key('meta'), 'notices_since_ms') or now))
local found = {}
for _, id in ipairs(call('ZRANGE', key('sweeps'), a.first, a.first + a.count - 1)) do
  local s = call('HMGET', key('sweep', id), 'finished_ms', 'noticed_end')
  if s[1] and tonumber(s[1]) >= since_ms and tonumber(s[1]) ~= tonumber(s[2]) then table.insert(found, id) end
end
return found
