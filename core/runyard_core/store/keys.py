"""Every Redis key and channel. The Lua scripts get the same table, through `key(name, ...)`."""

PATTERNS = {
    "meta": "meta",  # hash: format, deployment, the schedulers' heartbeat, when a sweep last ended
    "tallies": "tallies",  # hash: counters behind the metrics
    "access": "access",  # hash: a bearer token's digest -> who holds it
    "tasks": "tasks",  # hash: digest -> Task
    # Sweeps
    "sweeps": "sweeps",  # zset: id, by time of submission
    "open_sweeps": "open-sweeps",  # set: ids of those with runs left
    "idempotency": "idempotency:%s",  # string: the id and digest that an Idempotency-Key stands for
    "sweep": "sweep:%s",  # hash: state, counts, spend and budget
    "plan": "sweep:%s:plan",  # string: Plan
    "members": "sweep:%s:members",  # hash: task or variant key -> its half of a lane's name
    "cursors": "sweep:%s:cursors",  # hash: lane -> the first position not yet admitted
    "requeued": "sweep:%s:requeued:%s",  # zset a lane: run key, by when it is due
    "begun": "sweep:%s:begun",  # set: keys of the runs that have a run hash
    "results": "sweep:%s:results",  # hash: run key -> Record
    "order": "sweep:%s:order",  # zset: run key, by the number of its result
    "retired": "sweep:%s:retired",  # hash: results that a revision took out of the matrix
    "stopping": "sweep:%s:stopping",  # string: Stopping, in a sweep with early_stop
    "steering": "sweep:%s:steering",  # list: operators' messages, each for one run or for all
    # Attempts
    "live": "live:%s",  # stream, briefly: the latest of what a run's session has said
    "run": "run:%s",  # hash, from first admission to result: the present attempt, and the sums of all
    "leases": "leases",  # zset: run id, by when its lease lapses
    # Workers
    "workers": "workers",  # hash: id -> Announcement
    "worker_leases": "worker-leases",  # zset: id, by when it counts as gone
    "placed": "worker:%s:placed",  # hash: run id -> the memory that it claims
    "image": "image:%s",  # set: the hosts that have lately used an image
    "celery": "celery:",  # the prefix of Celery's own keys
    "queue": "celery:%s",  # list: a worker's Celery messages
    "binding": "celery:_kombu.binding%s.%s",  # sets: Celery's notes of that queue
    # Subscriptions. A scope is a model id, or empty for the whole subscription.
    "subscriptions": "subscriptions",  # hash: name -> Subscription
    "tokens": "subscription:%s:tokens",  # set: ids of the runs in session
    "line": "subscription:%s:line",  # zset: ids of admitted runs without a token, by time
    "closing": "subscription:%s:closing",  # string, briefly: a cancelled attempt may have a request open
    "held": "subscription:%s:held",  # string, briefly: the limit for which a request last waited
    "gates": "subscription:%s:gates",  # hash: scope -> Gate
    "window": "subscription:%s:window:%s",  # zset a scope: request id, by when it stops counting
    "amounts": "subscription:%s:amounts:%s",  # hash a scope: what each request counts, and the sums
    "pace": "subscription:%s:pace:%s",  # hash a model: pauses and spacing after 429s
    "trouble": "subscription:%s:trouble:%s",  # set a model: runs that met errors since the last success
    # The webhook. What has been noticed of a sweep is kept in its own hash, and so goes with it.
    "notices": "notices",  # hash: id -> a Parcel that the webhook has yet to accept
    "notices_due": "notices-due",  # zset: id, by when it may next be sent
    # Channels
    "wake": "wake",  # tells schedulers that something may now be admitted
    # Tells a worker that one of its runs has a token, or was taken away. Without a name, it tells every
    # worker that the subscriptions have changed.
    "nudge": "nudge:%s",
}


def lua_table() -> str:
    fields = ", ".join(f"{name} = '{pattern}'" for name, pattern in PATTERNS.items())
    return f"local PATTERNS = {{{fields}}}\n"
