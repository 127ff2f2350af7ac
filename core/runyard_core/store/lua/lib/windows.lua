-- A sliding log of the last minute's requests, for a subscription and for each of its models.
-- A request counts for a little over a minute, since the provider sees it later than we grant it.
local WINDOW_MS = 61000
local RATES = {'rpm', 'tpm', 'input_tpm', 'output_tpm'}

local function add_to_sums(scope, amounts, sign)
  for _, rate in ipairs(RATES) do
    if amounts[rate] > 0 then
      call('HINCRBY', key('amounts', a.subscription, scope), rate, integer(sign * amounts[rate]))
    end
  end
end

local function uncount(scope, id)
  local amounts = decoded(call('HGET', key('amounts', a.subscription, scope), id))
  if amounts then add_to_sums(scope, amounts, -1) end
  call('HDEL', key('amounts', a.subscription, scope), id)
  call('ZREM', key('window', a.subscription, scope), id)
end

local function count(scope, amounts, until_ms)
  amounts.rpm = 1
  add_to_sums(scope, amounts, 1)
  call('HSET', key('amounts', a.subscription, scope), a.id, cjson.encode(amounts))
  call('ZADD', key('window', a.subscription, scope), until_ms, a.id)
  for _, name in ipairs({'amounts', 'window'}) do
    call('PEXPIREAT', key(name, a.subscription, scope), now + 3 * WINDOW_MS)
  end
end

local function slide(scope)
  for _, id in ipairs(call('ZRANGEBYSCORE', key('window', a.subscription, scope), 0, now)) do
    uncount(scope, id)
  end
end

