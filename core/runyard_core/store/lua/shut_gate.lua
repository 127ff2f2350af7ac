-- Without `for_ms`, it stays shut until it is opened.
local gate = {reason = a.reason, until_ms = a.for_ms and now + a.for_ms}
local earlier = decoded(call('HGET', key('gates', a.subscription), a.scope))
if earlier and (earlier.until_ms or math.huge) >= (gate.until_ms or math.huge) then return end
call('HSET', key('gates', a.subscription), a.scope, cjson.encode(gate))
if gate.until_ms and not (earlier and earlier.until_ms > now) then tally(1, 'cooldowns', a.subscription) end
-- Prepared attempts give their slots back as soon as they look.
for _, id in ipairs(call('ZRANGE', key('line', a.subscription), 0, -1)) do
  call('PUBLISH', key('nudge', call('HGET', key('run', id), 'worker')), id)
end
wake()
