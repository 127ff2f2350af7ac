-- uses: runs sweeps
-- Runs that never began get no record, however many they are: `closed` stands for them all.
if not state() then return 'unknown' end
if state() == 'done' or state() == 'cancelled' then return end
-- First, so that no token freed below goes to another run of this sweep.
call('HSET', sweep, 'state', 'paused', 'closed', a.error)
for _, id in ipairs(begun_runs()) do record_unscored(load_run(id), a.error) end
end_sweep(a.sweep, a.cancelled and 'cancelled' or 'done')
