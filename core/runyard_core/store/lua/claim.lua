-- uses: runs
local run = held(a.run, a.fence)
if not run then return end
if run.state ~= 'dispatched' then return run.nonce == a.nonce and claim_of(run) end
local worker = decoded(call('HGET', key('workers'), run.worker))
if worker then renew_lease(run.id, worker) end
call('HSET', key('run', run.id), 'nonce', a.nonce, 'started_ms', now)
call('HINCRBY', key('run', run.id), 'attempts', 1)
enter(run, 'preparing')
return claim_of(run)
