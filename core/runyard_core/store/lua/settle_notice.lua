-- With `delay_ms`, it is to be sent again, unless another collector has delivered it meanwhile.
if a.delay_ms then
  call('ZADD', key('notices_due'), 'XX', now + a.delay_ms, a.id)
else
  call('ZREM', key('notices_due'), a.id)
  call('HDEL', key('notices'), a.id)
end
