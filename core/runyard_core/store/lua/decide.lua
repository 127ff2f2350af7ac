-- uses: runs
-- Returns why not, if it is refused.
local run = load_run(a.run)
if run.state ~= 'approval' then return 'waits for no approval' end
if a.id and a.id ~= cjson.decode(run.approval).id then return 'waits for another approval than that; read it first' end
if run.decision and run.decision ~= a.decision then return 'has had its answer' end
call('HSET', key('run', run.id), 'decision', a.decision)
call('PUBLISH', key('nudge', run.worker), run.id)
