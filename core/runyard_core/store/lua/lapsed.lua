-- uses: runs
for _, worker in ipairs(call('ZRANGEBYSCORE', key('worker_leases'), 0, now)) do forget_worker(worker) end
local claims = call('ZRANGEBYSCORE', key('leases'), 0, now, 'LIMIT', 0, 500)
for i, id in ipairs(claims) do claims[i] = claim_of(load_run(id)) end
return claims
