-- How a model is slowed after 429s: a pause, and a gap between requests that fades by itself.
local GAP_HALF_LIFE_MS, LEAST_GAP_MS, MOST_GAP_MS = 30000, 50, 15000
local REPEAT_WITHIN_MS = 60000
local pace_key = key('pace', a.subscription, a.model)
local pace = hash(pace_key)

local function gap_ms()
  local gap = (pace.gap_ms or 0) * 0.5 ^ ((now - (pace.slowed_ms or now)) / GAP_HALF_LIFE_MS)
  return gap >= 5 and gap or 0
end

local function set_pace(...)
  call('HSET', pace_key, ...)
  call('EXPIRE', pace_key, 3600)
end

local function pause(for_ms)
  set_pace('paused_until_ms', math.max(now + for_ms, tonumber(pace.paused_until_ms or 0)))
end

local function throttle(pause_ms, slow_down)
  -- Requests that were in flight together are refused together: that is one signal, not many.
  if tonumber(pace.paused_until_ms or 0) <= now then
    if slow_down or now - (pace.throttled_ms or 0) < REPEAT_WITHIN_MS then
      -- Start from half the pace of the last minute's requests.
      local window = key('window', a.subscription, a.model)
      local first = call('ZRANGE', window, 0, 0, 'WITHSCORES')[2] or 0
      local last = call('ZRANGE', window, -1, -1, 'WITHSCORES')[2] or 0
      local seen_gap = (last - first) / math.max(1, call('ZCARD', window) - 1)
      local gap = math.min(MOST_GAP_MS, math.max(LEAST_GAP_MS, 2 * gap_ms(), 2 * seen_gap))
      set_pace('gap_ms', math.floor(gap), 'slowed_ms', now)
    end
    set_pace('throttled_ms', now)
  end
  pause(pause_ms)
end

