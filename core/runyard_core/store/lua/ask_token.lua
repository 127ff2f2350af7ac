-- uses: runs
local run = held(a.run, a.fence)
if not run then return 'lost' end
if run.state ~= 'preparing' and run.state ~= 'ready' then return 'session' end
if not may_start(run) then
  requeue(run, 0)
  return 'lost'
end
if not run.subscription then
  enter(run, 'session')
  return 'session'
end
if run.state == 'preparing' then enter(run, 'ready') end
grant_tokens(run.subscription)
return call('HGET', key('run', run.id), 'state')
