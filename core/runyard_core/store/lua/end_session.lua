-- uses: runs
local run = held(a.run, a.fence)
if not run then return 0 end
if run.state == 'session' then
  enter(run, 'grading')
  return_token(run)
end
return 1
