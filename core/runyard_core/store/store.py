"""The entry point to the store: one attribute for each kind of state."""

import json
import secrets
from collections.abc import AsyncIterator
from contextlib import aclosing, asynccontextmanager
from typing import Self

from pydantic import ValidationError

from runyard_core.errors import BadInput, Unavailable, UnreadableState
from runyard_core.scheduling.fleet import WHOLE_SUBSCRIPTION, Fleet, Gate, WorkerState
from runyard_core.spec.subscriptions import ListedSubscription
from runyard_core.store import connection
from runyard_core.store.access import AccessStore
from runyard_core.store.append_log import AppendLog
from runyard_core.store.archive import Archive, ArchiveStore
from runyard_core.store.attempts import AttemptStore
from runyard_core.store.audit_log import AuditLog
from runyard_core.store.errors import FULL_REMEDY
from runyard_core.store.images import ImageStore
from runyard_core.store.notices import NoticeStore
from runyard_core.store.oversight import OversightStore
from runyard_core.store.requests import RequestStore
from runyard_core.store.results import ResultStore
from runyard_core.store.sign_ins import SignInStore
from runyard_core.store.subscriptions import SubscriptionStore
from runyard_core.store.sweeps import SweepStore
from runyard_core.store.tasks import TaskStore
from runyard_core.store.urls import without_password
from runyard_core.store.worker_users import WorkerUserStore
from runyard_core.store.workers import WorkerStore

STATE_FORMAT = 1

_MAX_MEMORY_SHARE = 0.8
"""Past 80% of Redis's `maxmemory`, if that is set, new work gets a 503 and running sweeps go on.

At 100%, nothing starts and results wait. Each running sweep's status, the logs, `runyard doctor` and
`/readyz` then name the cause. Workers keep their leases, so no run is lost. Raise `maxmemory`, or cancel and
delete sweeps, which still works. For a load balancer, `/readyz?exclude=disk` stays ready.
"""
_FULL_DISK_FOR_MS = 4000


class Store(connection.StoreSection):
    def __init__(self, url: str, namespace: str = "runyard", archive: Archive | None = None) -> None:
        """Without an `archive`, only the counts of an archived sweep can be read."""
        self.url, self.namespace = url, namespace
        super().__init__(connection.Connection(url, namespace))
        self.own_full_disk: str | None = None
        self.access = AccessStore(self._connection)
        self.append_log = AppendLog(self._connection)
        self.audit_log = AuditLog(self._connection)
        self.sign_ins = SignInStore(self._connection)
        self.archive = ArchiveStore(self._connection, archive)
        self.tasks = TaskStore(self._connection, self.archive)
        self.sweeps = SweepStore(self._connection, self.archive)
        self.results = ResultStore(self._connection, self.archive)
        self.attempts = AttemptStore(self._connection)
        self.oversight = OversightStore(self._connection)
        self.workers = WorkerStore(self._connection)
        self.worker_users = WorkerUserStore(self._connection)
        self.images = ImageStore(self._connection)
        self.subscriptions = SubscriptionStore(self._connection)
        self.notices = NoticeStore(self._connection)

    def open(self) -> str:
        """Check that this version and this user can use the state, and return the id of the deployment."""
        # A script that is denied a channel stops halfway, so that must not be found out later.
        for channel in (self._key("wake"), self._key("notify", "nobody")):
            self._redis.publish(channel, "")
        version, deployment = self._run("open", format=STATE_FORMAT, id=secrets.token_hex(6))
        if int(version) > STATE_FORMAT:
            state = f"the state in {without_password(self.url)}"
            raise BadInput(f"{state} has format {version}, newer than this Runyard's; upgrade it")
        return str(deployment)

    @asynccontextmanager
    async def requests(self) -> AsyncIterator[RequestStore]:
        """Open the gateway's part of the store, which is asynchronous and bound to the current event loop."""
        async with aclosing(connection.AsyncConnection(self.url, self.namespace)) as opened:
            yield RequestStore(opened)

    def fleet(self, sweep: str | None = None) -> Fleet:
        """Take a snapshot of the workers, the subscriptions and the open sweeps (or only `sweep`).

        A worker whose record is unreadable is left out, and an unreadable subscription is shown as disabled.
        """
        snapshot, workers = self._run("fleet", sweep=sweep)
        fields = json.loads(snapshot)
        fields["full_disk"] = self.own_full_disk or fields.get("full_disk")
        for name, state in fields["subscriptions"].items():
            try:
                state["config"] = self.subscriptions.parse(name, state["config"], state.get("policy"))
            except UnreadableState as error:
                state["config"] = ListedSubscription.salvage(state["config"])
                state["gates"][WHOLE_SUBSCRIPTION] = Gate(reason=str(error))
        fleet = Fleet.model_validate(fields)
        for worker, record in workers:
            try:
                fleet.workers.append(WorkerState.model_validate_json(record))
            except ValidationError as error:
                message = self._connection.report_unreadable(f"the record of worker {worker}", error)
                fleet.unreadable_workers.append(message)
        return fleet

    def record_heartbeat(self) -> None:
        self._run("heartbeat")

    def report_full_disk(self, message: str | None) -> None:
        """Name this server's full disk in `Fleet.full_disk`. Others forget it unless it is repeated."""
        self.own_full_disk = message  # Redis refuses the report if it is on that disk.
        if message:
            self._run("report_full_disk", message=message, for_ms=_FULL_DISK_FOR_MS)

    def wake_schedulers(self) -> None:
        self._redis.publish(self._key("wake"), "")

    def wake_ups(self) -> connection.Listener:
        return connection.Listener(self._connection, self._key("wake"))

    def counters(self) -> dict[tuple[str, ...], int]:
        """Return the counters that the scripts keep, each under a tuple of its name and labels."""
        counters = self._redis.hgetall(self._key("counters"))
        return {tuple(json.loads(field)): int(count) for field, count in counters.items()}

    def uptime_s(self) -> int:
        return int(self._redis.info("server")["uptime_in_seconds"])

    def check_not_full(self) -> None:
        """Raise Unavailable if Redis refuses writes."""
        self._redis.set(self._key("probe"), "", xx=True)

    def check_free_memory(self) -> None:
        """Raise Unavailable if Redis is nearly full, so that the rest is left for the running sweeps."""
        memory = self._redis.info("memory")
        if memory["maxmemory"] and memory["used_memory"] > _MAX_MEMORY_SHARE * memory["maxmemory"]:
            used = f"{memory['used_memory_human']} of its {memory['maxmemory_human']}"
            raise Unavailable(f"Redis has used {used}; {FULL_REMEDY}")

    def durability_warnings(self) -> list[str]:
        info = self._redis.info("memory") | self._redis.info("persistence")
        warnings = []
        if not info["aof_enabled"]:
            warnings.append("Redis would lose results in a restart; set appendonly yes")
        if info["maxmemory_policy"] != "noeviction":
            warnings.append("Redis may evict results; set maxmemory-policy noeviction")
        return warnings

    @property
    def celery_prefix(self) -> str:
        return self._key("celery")

    def close(self) -> None:
        self._redis.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
