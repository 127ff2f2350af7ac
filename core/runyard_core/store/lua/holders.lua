-- Every worker that is announced or still holds a run, some more than once.
local workers = call('HKEYS', key('workers'))
for _, id in ipairs(call('ZRANGE', key('leases'), 0, -1)) do
  table.insert(workers, call('HGET', key('run', id), 'worker'))
end
return workers
