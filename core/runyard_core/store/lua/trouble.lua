-- uses: pace
-- A breaker: it trips once several runs have met errors with no success between them.
local RUNS_THAT_TRIP = 3
local trouble = key('trouble', a.subscription, a.model)
call('SADD', trouble, a.run)
call('EXPIRE', trouble, 60)
if call('SCARD', trouble) < RUNS_THAT_TRIP then return end
if a.throttles then throttle(a.pause_ms) else pause(a.pause_ms) end
