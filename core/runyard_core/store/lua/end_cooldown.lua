-- A gate that was shut anew since the probe left ends in the future, and stays.
for _, scope in ipairs({'', a.model}) do
  local gate = decoded(call('HGET', key('gates', a.subscription), scope))
  if gate and gate.until_ms and gate.until_ms <= now then call('HDEL', key('gates', a.subscription), scope) end
end
wake()
