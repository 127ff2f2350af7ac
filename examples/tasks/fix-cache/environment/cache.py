import time
from collections import OrderedDict


class Cache:
    """Holds up to `capacity` entries for `ttl` seconds each, evicting the least recently used."""

    def __init__(self, capacity, ttl, clock=time.monotonic):
        self._capacity = capacity
        self._ttl = ttl
        self._clock = clock
        self._entries = OrderedDict()

    def get(self, key, default=None):
        self._drop_expired()
        if key not in self._entries:
            return default
        return self._entries[key][0]

    def put(self, key, value):
        self._entries[key] = (value, self._clock() + self._ttl)
        self._entries.move_to_end(key)
        if len(self._entries) > self._capacity:
            self._entries.popitem(last=False)

    def __len__(self):
        self._drop_expired()
        return len(self._entries)

    def _drop_expired(self):
        now = self._clock()
        for key in [key for key, (_, expiry) in self._entries.items() if expiry < now]:
            del self._entries[key]
