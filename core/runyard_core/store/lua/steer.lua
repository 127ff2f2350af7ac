-- A message that is sent again at once is taken for a repeated call.
if call('EXISTS', key('sweep', a.sweep)) == 0 then return end
local last = decoded(call('LINDEX', key('steering', a.sweep), -1))
if last and last.message == a.message and last.run == a.run and now - last.at_ms < 5000 then return end
call('RPUSH', key('steering', a.sweep), cjson.encode({message = a.message, run = a.run, at_ms = now}))
