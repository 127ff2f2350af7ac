-- uses: runs
-- With a verdict, records the result. Without, requeues the run.
local run = held(a.run, a.fence)
if not run then return 0 end
if a.if_lapsed and tonumber(call('ZSCORE', key('leases'), run.id)) > now then return 0 end
if a.verdict then
  record(run, a.outcome, a.verdict)
else
  if a.charge then call('HINCRBY', key('run', run.id), a.charge, 1) end
  if a.avoid then call('HSET', key('run', run.id), 'avoid', a.avoid) end
  requeue(run, a.delay_ms, a.error)
end
return 1
