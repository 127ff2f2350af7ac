"""Sweeps: their plans, states and counts."""

import secrets
from collections import Counter
from collections.abc import Mapping
from functools import lru_cache
from typing import Any, Literal

from pydantic import BaseModel, Json

from runyard_core.errors import Conflict, NotFound
from runyard_core.plan import Plan
from runyard_core.results import RunError
from runyard_core.store.connection import Connection
from runyard_core.store.results import Record
from runyard_core.sweeps import Budget
from runyard_core.usage import NANOS_PER_DOLLAR

_RESTORED_AT_ONCE = 1000


class SweepRecord(BaseModel):
    id: str
    name: str
    state: Literal["running", "paused", "done", "cancelled"]
    revision: int
    epoch: int = 0
    """Grows whenever results are taken away, so that a reader of new results knows to start over."""
    total: int
    running: int = 0
    passed: int = 0
    failed: int = 0
    unscored: int = 0
    spent_tokens: int = 0
    spent_nanos: int = 0
    unpriced: bool = False
    max_tokens: int | None = None
    max_nanos: int | None = None
    paused_for: Literal["user", "budget"] | None = None
    closed: Json[RunError] | None = None
    """The result of every run that has none of its own, once the sweep was ended early."""
    created_ms: int
    finished_ms: int | None = None

    @property
    def budget(self) -> Budget:
        """As it is now: resuming may have raised it above the plan's."""
        return Budget(
            max_tokens=self.max_tokens, max_cost_usd=self.max_nanos and self.max_nanos / NANOS_PER_DOLLAR
        )


class SweepStore:
    def __init__(self, connection: Connection) -> None:
        self._connection = connection
        self._plan = lru_cache(maxsize=256)(self._load_plan)

    def create(self, plan: Plan, idempotency_key: str | None = None) -> str:
        sweep = self._connection.run(
            "create_sweep",
            sweep=secrets.token_hex(6),
            idempotency_key=idempotency_key,
            digest=plan.digest,
            **_plan_arguments(plan),
        )
        if sweep is None:
            raise Conflict("this Idempotency-Key was used for a different sweep; send a new key")
        return str(sweep)

    def revise(self, sweep: str, plan: Plan, revision: int) -> None:
        """Replaces the plan of `revision`. Results that leave the matrix are kept, should they return."""
        self._change("revise_sweep", sweep, revision=revision, **_plan_arguments(plan))

    def retry(self, sweep: str) -> None:
        """Queues the unscored runs again, with their allowances of retries renewed."""
        self._change("retry_sweep", sweep)

    def pause(self, sweep: str) -> None:
        self._change("pause_sweep", sweep)

    def resume(self, sweep: str, budget: Budget | None = None) -> None:
        """Each figure that `budget` states replaces the sweep's own."""
        self._change("resume_sweep", sweep, **_budget_arguments(budget or Budget()))

    def close(self, sweep: str, error: RunError) -> None:
        """Ends every attempt. Each run without a result becomes unscored, with `error`."""
        self._change("close_sweep", sweep, error=error.model_dump_json(), cancelled=error.kind == "cancelled")

    def delete(self, sweep: str) -> None:
        self._change("delete_sweep", sweep)

    def restore(self, sweep: SweepRecord, plan: Plan, results: Mapping[str, Record], fence: int) -> None:
        """Adds a sweep that is over, as it was elsewhere. `fence` is the highest number that it has used."""
        texts = [(key, record.model_dump_json(exclude_defaults=True)) for key, record in results.items()]
        for after in range(0, len(texts) + 1, _RESTORED_AT_ONCE):
            self._change(
                "stage_results", sweep.id, after=after, results=texts[after : after + _RESTORED_AT_ONCE]
            )
        outcomes = Counter(record.verdict.outcome for record in results.values())
        kept = {
            "state",
            "spent_tokens",
            "spent_nanos",
            "max_tokens",
            "max_nanos",
            "created_ms",
            "finished_ms",
        }
        fields = sweep.model_dump(include=kept) | {
            "passed": outcomes["pass"],
            "failed": outcomes["fail"],
            "unscored": outcomes["unscored"],
            "results": len(texts),
            "fence": fence,
            "unpriced": 1 if sweep.unpriced else None,
            "closed": sweep.closed and sweep.closed.model_dump_json(),
            # A reader that knew a deleted sweep of this id must not take its plan or rows for these.
            "revision": secrets.randbelow(10**9),
            "epoch": secrets.randbelow(10**9),
        }
        given = {name: str(value) for name, value in fields.items() if value is not None}
        self._change("restore_sweep", sweep.id, fields=given, **_plan_arguments(plan))

    def get(self, sweep: str) -> SweepRecord:
        fields = None
        if sweep.isalnum():
            with self._connection.redis() as redis:
                fields = redis.hgetall(self._connection.key("sweep", sweep))
        if not fields:
            raise _no_such(sweep)
        return SweepRecord(id=sweep, **fields)

    def plan(self, sweep: str, revision: int) -> Plan:
        """The plan of `revision`, or a later one."""
        return self._plan(sweep, revision)

    def newest(self, count: int, skip: int = 0) -> list[str]:
        with self._connection.redis() as redis:
            return list(redis.zrevrange(self._connection.key("sweeps"), skip, skip + count - 1))

    def _load_plan(self, sweep: str, _revision: int) -> Plan:
        with self._connection.redis() as redis:
            plan = redis.get(self._connection.key("plan", sweep))
        if plan is None:
            raise _no_such(sweep)
        return Plan.model_validate_json(plan)

    def _change(self, script: str, sweep: str, **arguments: Any) -> None:
        refusal = self._connection.run(script, sweep=sweep, **arguments) if sweep.isalnum() else "unknown"
        if refusal == "unknown":
            raise _no_such(sweep)
        if refusal:
            raise Conflict(f"sweep {sweep} {refusal}")


def _no_such(sweep: str) -> NotFound:
    return NotFound(f"there is no sweep {sweep!r}; list them with: runyard status")


def _budget_arguments(budget: Budget) -> dict[str, int | None]:
    nanos = budget.max_cost_usd and max(1, round(budget.max_cost_usd * NANOS_PER_DOLLAR))
    return {"max_tokens": budget.max_tokens, "max_nanos": int(nanos) if nanos else None}


def _plan_arguments(plan: Plan) -> dict[str, Any]:
    members: dict[str, str] = {}
    for lane in plan.lanes.values():
        model, needs = lane.name.split(".")
        members |= {variant.key: model for variant in lane.variants} | {
            task.key: needs for task in lane.tasks
        }
    terms = plan.terms
    return {
        "plan": plan.model_dump_json(),
        "name": terms.name,
        "total": plan.total,
        "repetitions": terms.repetitions,
        "lanes": list(plan.lanes),
        "members": members,
        "deadline_after_ms": terms.deadline_s and round(terms.deadline_s * 1000),
        **_budget_arguments(terms.budget),
    }
