for scope, gate in pairs(hash(key('gates', a.subscription))) do
  if not (a.keep_cooldowns and cjson.decode(gate).until_ms) then
    call('HDEL', key('gates', a.subscription), scope)
  end
end
if a.remove then call('HDEL', key('subscriptions'), a.subscription) end
wake()
