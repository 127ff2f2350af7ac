-- uses: runs sweeps
if not state() then return 'unknown' end
if state() == 'done' or state() == 'cancelled' then return 'is ' .. state() .. ', so it cannot be paused' end
call('HSET', sweep, 'state', 'paused', 'paused_for', 'user')
