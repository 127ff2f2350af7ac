-- uses: runs queue
-- The scheduler chose from a snapshot, so all that it relied on is checked again here.
-- Returns the attempt's fence, or nil. If the reply is lost, the unclaimed lease lapses at no cost.
local worker = decoded(call('HGET', key('workers'), a.worker))
if not worker or worker.out_of_rotation ~= cjson.null then return end

local displaced = a.displace and held(a.displace.run, a.displace.fence)
if a.displace and not (displaced and call('ZSCORE', key('line', displaced.subscription), displaced.id)) then
  return
end

local attempts, memory_mb = 1, a.memory_mb
for id, claimed in pairs(hash(key('placed', a.worker))) do
  if not (displaced and displaced.id == id) then attempts, memory_mb = attempts + 1, memory_mb + claimed end
end
if attempts > worker.slots or memory_mb > worker.memory_mb then return end

if a.subscription then
  local config = config_of(a.subscription)
  if not config or is_shut(a.subscription, a.model) then return end
  local admitted = call('SCARD', key('tokens', a.subscription)) + call('ZCARD', key('line', a.subscription))
  if config.max_sessions and admitted >= config.max_sessions + math.ceil(config.max_sessions / 2) then return end
end

local run = take_queued()
if not run then return end
if displaced then requeue(displaced, 0) end

local fence = call('HINCRBY', key('sweep', a.sweep), 'fence', 1)
call('HSET', key('run', run.id), 'fence', fence, 'lane', a.lane, 'worker', a.worker)
if a.subscription then
  call('HSET', key('run', run.id), 'subscription', a.subscription, 'model', a.model)
  call('ZADD', key('line', a.subscription), clock[1] * 1e6 + clock[2], run.id)
end
enter(run, 'dispatched')
-- The worker's own, so that a run which is sent to one that has just died waits no longer than the others.
call('ZADD', key('leases'), call('ZSCORE', key('worker_leases'), a.worker), run.id)
call('HSET', key('placed', a.worker), run.id, a.memory_mb)
call('HINCRBY', key('sweep', a.sweep), 'running', 1)
return fence
