-- uses: notices
-- With a `body`, the sweep was seen blocked. A change either way counts only once it has lasted.
local sweep = key('sweep', a.sweep)
if call('SISMEMBER', key('open_sweeps'), a.sweep) == 0 then return end
local blocked, noticed = a.body ~= nil, call('HEXISTS', sweep, 'noticed_block') == 1
if blocked == noticed then
  call('HDEL', sweep, 'block_changing')
  return
end

local change = decoded(call('HGET', sweep, 'block_changing'))
-- Nothing is known of a time in which no collector looked.
if not change or now - change.seen_ms > a.settle_ms / 2 then change = {since_ms = now} end
change.seen_ms = now
if now - change.since_ms < a.settle_ms then
  call('HSET', sweep, 'block_changing', cjson.encode(change))
elseif blocked then
  call('HDEL', sweep, 'block_changing')
  call('HSET', sweep, 'noticed_block', 1)
  post_notice()
else
  call('HDEL', sweep, 'block_changing', 'noticed_block')
end
