"""Has Redis rewrite its log after its disk was full. `runyard_core.store.append_log` says why."""

import time

import structlog

from runyard_core.store.append_log import AppendLog
from runyard_core.store.errors import MissingRightError

_CHECK_EVERY_S = 1
_RETRY_AFTER_S = 30

log = structlog.get_logger(__name__)


class LogRepair:
    def __init__(self, append_log: AppendLog) -> None:
        self._append_log = append_log
        self._known_refusals = 0
        self._check_at = self._retry_at = 0.0

    def step(self) -> None:
        if (now := time.monotonic()) < self._check_at:
            return
        self._check_at = now + _CHECK_EVERY_S
        state = self._append_log.state()
        if not state.can_rewrite:
            return
        must_retry = state.last_rewrite_failed and now >= self._retry_at
        if state.refusals and (state.refusals != self._known_refusals or must_retry):
            self._retry_at = now + _RETRY_AFTER_S
            self._rewrite()
        self._known_refusals = state.refusals

    def _rewrite(self) -> None:
        try:
            self._append_log.rewrite()
            log.info("Redis's disk was full, so its log is being rewritten")
        except MissingRightError:
            log.warning("Redis's disk was full, which can damage its log; run BGREWRITEAOF before a restart")
