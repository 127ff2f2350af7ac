-- uses: runs
local worker = cjson.decode(a.announcement)
if call('HGET', key('workers'), a.worker) ~= a.announcement then
  call('HSET', key('workers'), a.worker, a.announcement)
  wake()
end
call('ZADD', key('worker_leases'), now + math.floor(worker.lease_s * 1000), a.worker)
local lost = {}
for _, attempt in ipairs(a.attempts) do
  if held(attempt.run, attempt.fence) then
    renew_lease(attempt.run, worker)
  else
    table.insert(lost, {attempt.run, attempt.fence})
  end
end
return lost
