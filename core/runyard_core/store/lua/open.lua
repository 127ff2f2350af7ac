call('HSETNX', key('meta'), 'format', a.format)
call('HSETNX', key('meta'), 'deployment', a.id)
return call('HMGET', key('meta'), 'format', 'deployment')
