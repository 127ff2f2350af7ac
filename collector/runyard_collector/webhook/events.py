"""Detects sweeps that end, become blocked or spend their budget, and queues a notice for each."""

import secrets
from contextlib import suppress
from typing import Literal

from pydantic import BaseModel

from runyard_collector.report.formatting import plural
from runyard_collector.status import status_of
from runyard_core.api_models import SweepStatus
from runyard_core.errors import NotFound, Unavailable, UnreadableState
from runyard_core.scheduling.fleet import Fleet
from runyard_core.store import Store

# An event older than this is no longer reported, and its delivery is abandoned.
MAX_AGE_S = 7 * 86400
# A sweep must stay blocked, or unblocked, this long to count, so that a worker's restart is no event.
SETTLE_S = 60.0
# An end that no collector has seen for this long suggests that the webhook is no longer in use.
_UNSEEN_FOR_S = 3600

Event = Literal["done", "cancelled", "blocked", "budget"]
"""Give every collector the same `RUNYARD_WEBHOOK_URL`. It gets a POST for each of these events:

| `event` | When |
|---|---|
| `done`, `cancelled` | A sweep ends. One that is retried or extended ends again. |
| `blocked` | A sweep has been blocked for 60 s. Another follows only after 60 s unblocked. |
| `budget` | A sweep pauses at its budget, with runs queued. This comes once for each budget. |

A collector that starts reports what it missed: ends of the last week, and blocks and budget pauses that still
hold. It leaves out sweeps that ended before a webhook was first set, and those that were deleted over an
hour after their end.
"""


class Notice(BaseModel):
    """The JSON body that the webhook receives. `sweep` is shortened here.

    ```json
    {
        "id": "5be1c07d9a3f42e6b18d70aa",
        "event": "done",
        "text": "Sweep ab (3f9c2a71b0de) is done. Of 12 runs, 8 passed, 4 failed and 0 went unscored.",
        "sweep": {"id": "3f9c2a71b0de", "name": "ab", "state": "done", "counts": {"total": 12, "done": 12}}
    }
    ```
    """

    id: str
    """The same in every copy of a notice. It is also the `Idempotency-Key` header."""
    event: Event
    """What happened."""
    text: str
    """The same in words, for a chat message."""
    sweep: SweepStatus
    """What `GET /v1/sweeps/{id}` gave when the event was seen."""


class EventDetector:
    def __init__(self, store: Store, settle_s: float = SETTLE_S) -> None:
        self._store, self._settle_s = store, settle_s
        store.notices.begin()

    def poll(self) -> None:
        fleet = self._store.fleet()
        for sweep in [*self._store.notices.unreported_ends(MAX_AGE_S), *(sweep.id for sweep in fleet.sweeps)]:
            with suppress(NotFound, UnreadableState):
                self._check_sweep(sweep, fleet)

    def _check_sweep(self, sweep: str, fleet: Fleet) -> None:
        notices = self._store.notices
        # Read before the status, so that the store can tell if the sweep changed in between.
        record = self._store.sweeps.get(sweep)
        status = status_of(self._store, sweep, fleet)
        if status.state in ("done", "cancelled"):
            notices.record_event("end", record, *_notice(status.state, status))
        elif status.state == "blocked":
            notices.record_blocked(sweep, self._settle_s, *_notice("blocked", status))
        else:
            notices.record_unblocked(sweep, self._settle_s)
            # With nothing queued, the runs under way may yet complete the sweep.
            if record.paused_for == "budget" and status.counts.queued:
                notices.record_event("budget", record, *_notice("budget", status))


def report_end_before_deletion(store: Store, sweep: str) -> None:
    """Queue the notice of an end that no collector has seen yet, since none can once the sweep is gone."""
    # A full Redis takes no notice, and deleting is how room is made.
    with suppress(NotFound, UnreadableState, Unavailable):
        if store.notices.has_unreported_end(sweep, _UNSEEN_FOR_S):
            record, status = store.sweeps.get(sweep), status_of(store, sweep)
            if status.state in ("done", "cancelled"):
                store.notices.record_event("end", record, *_notice(status.state, status))


def _notice(event: Event, status: SweepStatus) -> tuple[str, str]:
    """Return a new notice's id and JSON body."""
    counts = status.counts
    state = f"{status.state}: {status.reason}" if status.reason else status.state
    outcomes = f"{counts.passed} passed, {counts.failed} failed and {counts.unscored} went unscored"
    text = f"Sweep {status.name} ({status.id}) is {state}. Of {plural(counts.total, 'run')}, {outcomes}."
    notice = Notice(id=secrets.token_hex(12), event=event, text=text, sweep=status)
    return notice.id, notice.model_dump_json()
