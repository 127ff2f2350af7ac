local function post_notice()
  call('HSET', key('notices'), a.id, cjson.encode({body = a.body, made_ms = now, tries = 0}))
  call('ZADD', key('notices_due'), now, a.id)
end

