-- uses: runs
local run = held(a.run, a.fence)
if not run then return 0 end
if run.state == 'session' then
  enter(run, a.approval and 'approval' or 'grading')
  if a.approval then call('HSET', key('run', run.id), 'approval', a.approval) end
  return_token(run)
end
return 1
