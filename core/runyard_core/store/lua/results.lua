local order = call('ZRANGEBYSCORE', key('order', a.sweep), '(' .. integer(a.after), '+inf',
  'WITHSCORES', 'LIMIT', 0, a.count)
local found = {}
for i = 1, #order, 2 do
  table.insert(found, {order[i + 1], order[i], call('HGET', key('results', a.sweep), order[i])})
end
return found
