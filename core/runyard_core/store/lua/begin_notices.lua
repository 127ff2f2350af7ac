call('HSETNX', key('meta'), 'notices_since_ms', integer(now))
