-- Begins every script: its arguments `a`, the time `now` in milliseconds, and the way to name a key.
local a = cjson.decode(ARGV[2])
local call = redis.call
local clock = call('TIME')
local now = clock[1] * 1000 + math.floor(clock[2] / 1000)

local function key(name, ...)
  return ARGV[1] .. string.format(PATTERNS[name], ...)
end

-- Lua would write a large number with an exponent.
local function integer(number)
  return string.format('%d', number or 0)
end

local function hash(name)
  local flat, fields = call('HGETALL', name), {}
  for i = 1, #flat, 2 do fields[flat[i]] = flat[i + 1] end
  return fields
end

local function decoded(text)
  return text and cjson.decode(text) or nil
end

local function tally(amount, ...)
  if amount > 0 then call('HINCRBY', key('tallies'), cjson.encode({...}), integer(amount)) end
end

local function wake()
  call('PUBLISH', key('wake'), '')
end

