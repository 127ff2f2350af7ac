-- uses: runs queue
local run = take_queued()
if run then record_unscored(run, a.error) end
