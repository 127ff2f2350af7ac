-- uses: runs
for name, config in pairs(a.subscriptions) do
  call('HSET', key('subscriptions'), name, config)
  grant_tokens(name)
end
call('PUBLISH', key('nudge', ''), '')
wake()
