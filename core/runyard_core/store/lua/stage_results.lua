-- uses: runs sweeps
-- Results of a sweep that is being imported. Nobody sees them until `restore_sweep` has run.
if state() then return 'is here already; delete it first' end
if a.after == 0 then call('DEL', key('results', a.sweep), key('order', a.sweep)) end
for i, result in ipairs(a.results) do
  call('HSET', key('results', a.sweep), result[1], result[2])
  call('ZADD', key('order', a.sweep), a.after + i, result[1])
end
