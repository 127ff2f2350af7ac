"""The scheduler's loop. Any number may run at once, because the store checks every choice again.

Unless it is behind, the scheduler reads the state of the fleet at most every 40 ms, or 1 ms for each worker
if that is longer. It then chooses up to 64 runs in a pure function, and the `admit` script checks each again.
Owners take turns, and then each owner's lanes, by smooth weighted round robin. Skipping a blocked lane takes
constant time.
"""

import threading
import time
from collections.abc import Iterator
from contextlib import closing, suppress

from runyard_core.dispatch import RUN_ATTEMPT, celery_app, send
from runyard_core.errors import NotFound, Unavailable, UnreadableState
from runyard_core.ids import AttemptId
from runyard_core.loops import repeat_until_stopped
from runyard_core.planning.plan import Plan
from runyard_core.results.causes import Retry
from runyard_core.results.rows import RunError
from runyard_core.scheduling.fleet import Fleet
from runyard_core.store import Store
from runyard_scheduler.admission import Offer, Unschedulable, apply_admission, offers
from runyard_scheduler.affinity import Affinity
from runyard_scheduler.choice import Chooser
from runyard_scheduler.early_stop import EarlyStopper
from runyard_scheduler.log_repair import LogRepair
from runyard_scheduler.prefetch import prefetches
from runyard_scheduler.preflight import conclude_preflights
from runyard_scheduler.reaper import GRACE_S, reap

_MAX_SLEEP_S = 1.0
_MIN_SLEEP_S = 0.05
# Bounds how stale a snapshot gets, and so how long a new sweep or a lapsed lease goes unseen.
_RUNS_PER_SNAPSHOT = 64
# Resting between snapshots lets one serve several freed slots. A snapshot's cost grows with the fleet.
_MIN_REST_S, _REST_S_PER_WORKER = 0.04, 0.001
_HEARTBEAT_MS = 5000
_SYNC_USERS_S, _SYNC_USERS_WITHOUT_ACLS_S = 0.5, 60
_PAST_DEADLINE = RunError(kind="quota", message="the sweep reached its deadline_s")
_NOT_SENT = RunError(kind="worker_lost", message="the message to the worker could not be sent")


class Scheduler:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._celery = celery_app(store)
        self._chooser = Chooser()
        self._early_stopper = EarlyStopper(store)
        self._log_repair = LogRepair(store.append_log)
        self._worker_count = 0
        self._grace_ends_ms = 0
        self._sync_users_at = 0.0

    def run(self, stop: threading.Event) -> None:
        with closing(self._store.wake_ups()) as wake_ups, self._celery:

            def step_and_sleep() -> None:
                idle_s = self.step()
                rest_s = min(idle_s, max(_MIN_REST_S, self._worker_count * _REST_S_PER_WORKER))
                stop.wait(rest_s)
                wake_ups.wait(idle_s - rest_s)

            repeat_until_stopped(step_and_sleep, stop, every_s=0)

    def step(self) -> float:
        """Do what is due and admit some runs. Return the seconds until anything else is due."""
        self._log_repair.step()
        self._sync_worker_users()
        fleet = self._store.fleet()
        self._worker_count = len(fleet.workers)
        if fleet.now_ms - (fleet.heartbeat_ms or 0) >= _HEARTBEAT_MS:
            self._store.record_heartbeat()
            # What kept the schedulers from Redis, such as a full disk or a frozen machine, kept workers too.
            if fleet.are_schedulers_silent:
                self._grace_ends_ms = fleet.now_ms + GRACE_S * 1000
        if fleet.next_lapse_ms and fleet.next_lapse_ms <= fleet.now_ms:
            reap(self._store, after_outage=fleet.now_ms < self._grace_ends_ms)
        if fleet.has_unbilled:
            self._store.subscriptions.bill_earlier_workers()
        plans = self._readable_plans(fleet)
        affinity = Affinity(fleet, plans)
        # Each of these returns True if it has made the snapshot stale.
        if (
            self._close_overdue(fleet)
            or conclude_preflights(self._store, fleet, plans)
            or self._early_stopper.decide(fleet, plans)
            or self._admit_runs(fleet, plans, affinity)
            or self._fetch_ahead(fleet, plans, affinity)
        ):
            return 0
        soonest = min(_due_times(fleet), default=float("inf"))
        return min(_MAX_SLEEP_S, max(_MIN_SLEEP_S, (soonest - fleet.now_ms) / 1000))

    def _sync_worker_users(self) -> None:
        """Restore workers' Redis users after a restart, and finish a revocation that was interrupted."""
        if (now := time.monotonic()) >= self._sync_users_at:
            has_acls = self._store.worker_users.sync()
            self._sync_users_at = now + (_SYNC_USERS_S if has_acls else _SYNC_USERS_WITHOUT_ACLS_S)

    def _readable_plans(self, fleet: Fleet) -> dict[str, Plan]:
        """Return the open sweeps' plans by id. A sweep that is left out waits, and holds up no other."""
        plans = {}
        for sweep in fleet.sweeps:
            with suppress(NotFound, UnreadableState):
                plans[sweep.id] = self._store.sweeps.plan(sweep.id, sweep.revision)
        return plans

    def _close_overdue(self, fleet: Fleet) -> bool:
        overdue = [sweep for sweep in fleet.sweeps if sweep.deadline_ms and sweep.deadline_ms <= fleet.now_ms]
        for sweep in overdue:
            with suppress(NotFound):  # It has been deleted since the snapshot.
                self._store.sweeps.close(sweep.id, _PAST_DEADLINE)
        return bool(overdue)

    def _admit_runs(self, fleet: Fleet, plans: dict[str, Plan], affinity: Affinity) -> bool:
        """Admit as many runs as one snapshot allows. Return True if a new snapshot may allow more."""
        self._chooser.shares.keep_only(fleet.sweeps)
        for _ in range(_RUNS_PER_SNAPSHOT):
            found = list(offers(fleet, plans, affinity))
            unschedulable = [item for item in found if isinstance(item, Unschedulable)]
            for item in unschedulable:
                self._store.attempts.give_up(item.queued, RunError(kind="config", message=item.reason))
            if not (offer := self._chooser.choose(found, fleet.now_ms)):
                return bool(unschedulable)  # Anything freed since the snapshot has sent a wake-up.
            worker = offer.place.worker()
            if offer.images:
                affinity.add(worker.site, offer.images, in_use=True)
            attempt = self._admit(offer, worker.id)
            if not (attempt and apply_admission(fleet, offer, worker, attempt)) or unschedulable:
                break
        return True

    def _fetch_ahead(self, fleet: Fleet, plans: dict[str, Plan], affinity: Affinity) -> bool:
        """Ask busy workers for the images that they will need next. Return True if a choice was stale."""
        ask = self._store.images.ask_ahead
        return not all(
            ask(each.queued, each.images, each.worker.id) for each in prefetches(fleet, plans, affinity)
        )

    def _admit(self, offer: Offer, worker: str) -> AttemptId | None:
        place, model = offer.place, offer.lane.model
        attempt = self._store.attempts.admit(
            offer.queued,
            worker,
            subscription=place.subscription,
            ready_line=place.ready_line,
            model=model.model if model else None,
            memory_mb=offer.lane.needs.memory_mb,
            displace=place.displaces,
            extras=place.route.extras,
            judges=place.route.judges,
        )
        if attempt:
            try:
                send(self._celery, RUN_ATTEMPT, worker, attempt.run, attempt.fence)
            except Unavailable:
                self._store.attempts.requeue(attempt, _NOT_SENT, Retry())
                raise
        return attempt


def _due_times(fleet: Fleet) -> Iterator[int]:
    if fleet.next_lapse_ms:
        yield fleet.next_lapse_ms
    times = [sweep.deadline_ms for sweep in fleet.sweeps]
    times += [cooldown.until_ms for cooldown in fleet.images.cooldowns]
    for subscription in fleet.subscriptions.values():
        times += [gate.until_ms for gate in subscription.gates.values()]
    for sweep in fleet.sweeps:
        times += [run.due_ms for lane in sweep.lanes.values() for run in lane.requeued]
    yield from (time for time in times if time and time > fleet.now_ms)
