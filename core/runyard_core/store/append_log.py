"""A full disk can damage Redis's log, so that Redis refuses it at its next start.

Redis 7 and later take back a write that did not fit, but then go on writing from where it had ended. That
leaves a gap of zeros in the file, while the data in memory is whole. So once there is room again, the
scheduler has Redis write a new log from memory. Without the right `+bgrewriteaof`, it logs a warning instead:
run `BGREWRITEAOF` yourself before Redis restarts. The scheduler does not notice a shortage so brief that
Redis refuses no command.
"""

from dataclasses import dataclass

import redis
import structlog

from runyard_core.store.connection import StoreSection

log = structlog.get_logger(__name__)


@dataclass(frozen=True)
class AppendLogState:
    refusals: int
    """How many commands Redis has refused since its start, because it could not write to its disk."""
    can_rewrite: bool
    """The log is on, Redis can write to it, and no rewrite is under way."""
    last_rewrite_failed: bool


class AppendLog(StoreSection):
    def state(self) -> AppendLogState:
        info = self._redis.info()  # Managed services leave out some of these fields.
        is_writable = info.get("aof_enabled") and info.get("aof_last_write_status") == "ok"
        is_busy = info.get("aof_rewrite_in_progress") or info.get("aof_rewrite_scheduled")
        return AppendLogState(
            refusals=info.get("errorstat_MISCONF", {}).get("count", 0),
            can_rewrite=bool(is_writable and not is_busy),
            last_rewrite_failed=info.get("aof_last_bgrewrite_status") == "err",
        )

    def rewrite(self) -> None:
        """Start a rewrite. `state` tells later whether it failed."""
        try:
            self._redis.bgrewriteaof()
        except redis.ResponseError as error:  # Another scheduler was first, or the disk is full again.
            log.warning("Redis did not start to rewrite its log", error=str(error))
