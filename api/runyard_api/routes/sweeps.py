"""Sweeps: submitting them, and changing their course."""

from typing import Annotated

from fastapi import APIRouter, Header, Query

from runyard_api.auth import ADMINS, READERS, SUBMITTERS
from runyard_api.blobs import sweep_folder
from runyard_api.services import Using
from runyard_collector.progress import status_of
from runyard_core.errors import Conflict
from runyard_core.estimate import preview
from runyard_core.plan import Plan
from runyard_core.planning import extended, make_plan, plan_warnings
from runyard_core.resources import Page, Preview, Submission, SweepStatus
from runyard_core.results import RunError
from runyard_core.store import Store
from runyard_core.sweeps import Budget, Extension, Sweep

router = APIRouter(prefix="/sweeps", tags=["sweeps"])

_CANCELLED = RunError(kind="cancelled", message="the sweep was cancelled")


def _plan(store: Store, sweep: Sweep, earlier: Plan | None = None) -> tuple[Plan, list[str]]:
    store.check_room()
    tasks = store.tasks.get({choice.digest for choice in sweep.tasks})
    subscriptions = store.subscriptions.all()
    plan = make_plan(sweep, tasks, subscriptions, earlier)
    return plan, plan_warnings(plan, tasks, subscriptions)


@router.post("", dependencies=SUBMITTERS, status_code=201)
def submit_sweep(
    services: Using, sweep: Sweep, idempotency_key: Annotated[str | None, Header(max_length=255)] = None
) -> Submission:
    """Sent again with the same `Idempotency-Key` within a week, it answers with the same sweep."""
    plan, warnings = _plan(services.store, sweep)
    return Submission(id=services.store.sweeps.create(plan, idempotency_key or None), warnings=warnings)


@router.post("/preview", dependencies=SUBMITTERS)
def preview_sweep(services: Using, sweep: Sweep) -> Preview:
    """Checks a sweep as submitting would, and enqueues nothing."""
    return preview(*_plan(services.store, sweep), services.store.subscriptions.all())


@router.get("", dependencies=READERS)
def list_sweeps(
    services: Using,
    cursor: Annotated[str, Query(pattern=r"^[0-9]{1,9}$")] = "0",
    limit: Annotated[int, Query(ge=1, le=1000)] = 100,
) -> Page[SweepStatus]:
    """Newest first."""
    store, skip = services.store, int(cursor)
    sweeps, fleet = store.sweeps.newest(limit + 1, skip), store.fleet()
    items = [status_of(store, sweep, fleet) for sweep in sweeps[:limit]]
    return Page(items=items, next_cursor=str(skip + limit) if sweeps[limit:] else None)


@router.get("/{id}", dependencies=READERS)
def get_sweep(services: Using, id: str) -> SweepStatus:
    return status_of(services.store, id)


@router.put("/{id}", dependencies=SUBMITTERS)
def revise_sweep(services: Using, id: str, sweep: Sweep) -> Submission:
    """Replaces the sweep. Runs that are the same keep their results; new and changed ones are queued."""
    sweeps = services.store.sweeps
    revision = sweeps.get(id).revision
    plan, warnings = _plan(services.store, sweep, sweeps.plan(id, revision))
    sweeps.revise(id, plan, revision)
    return Submission(id=id, warnings=warnings)


@router.post("/{id}/extend", dependencies=SUBMITTERS)
def extend_sweep(services: Using, id: str, extension: Extension) -> Submission:
    """Adds tasks, arms, models or repetitions, and keeps what is done."""
    sweeps = services.store.sweeps
    record = sweeps.get(id)
    if record.closed:
        raise Conflict(
            f"sweep {id} was ended early, and extending it would start its other runs too; retry it first"
        )
    earlier = sweeps.plan(id, record.revision)
    plan, warnings = _plan(services.store, extended(earlier, extension, record.budget), earlier)
    sweeps.revise(id, plan, record.revision)
    return Submission(id=id, warnings=warnings)


@router.post("/{id}/pause", dependencies=SUBMITTERS)
def pause_sweep(services: Using, id: str) -> SweepStatus:
    """Starts no more sessions. Those under way finish."""
    services.store.sweeps.pause(id)
    return status_of(services.store, id)


@router.post("/{id}/resume", dependencies=SUBMITTERS)
def resume_sweep(services: Using, id: str, budget: Budget | None = None) -> SweepStatus:
    """A figure in the body replaces that of the sweep's budget."""
    store = services.store
    if budget and budget.max_cost_usd:
        record = store.sweeps.get(id)
        earlier = store.sweeps.plan(id, record.revision)
        _plan(store, extended(earlier, Extension(), budget))  # Refuses dollars for a model without a price.
    store.sweeps.resume(id, budget)
    return status_of(store, id)


@router.post("/{id}/cancel", dependencies=SUBMITTERS)
def cancel_sweep(services: Using, id: str) -> SweepStatus:
    """Ends its sandboxes. Runs without a result become unscored, as `cancelled`."""
    services.store.sweeps.close(id, _CANCELLED)
    return status_of(services.store, id)


@router.post("/{id}/retry", dependencies=SUBMITTERS)
def retry_sweep(services: Using, id: str) -> SweepStatus:
    """Queues the unscored runs again, and no others."""
    services.store.check_room()
    services.store.sweeps.retry(id)
    return status_of(services.store, id)


@router.delete("/{id}", dependencies=ADMINS, status_code=204)
def delete_sweep(services: Using, id: str) -> None:
    """Removes a sweep that is over, with its results and artifacts."""
    if services.store.sweeps.get(id).finished_ms:
        services.blobs.remove(
            sweep_folder(id)
        )  # First, so that a failure here can be mended by asking again.
    services.store.sweeps.delete(id)
