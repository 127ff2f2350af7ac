"""From an id to its sweep or run."""

from runyard_core.errors import NotFound
from runyard_core.plan import Plan, Run, split_run_id
from runyard_core.store import Store
from runyard_core.store.sweeps import SweepRecord


def find_sweep(store: Store, id: str) -> tuple[SweepRecord, Plan]:
    record = store.sweeps.get(id)
    return record, store.sweeps.plan(id, record.revision)


def find_run(store: Store, id: str) -> tuple[SweepRecord, Plan, Run]:
    sweep, key = split_run_id(id)
    record, plan = find_sweep(store, sweep)
    if (run := plan.run(key)) is None:
        raise NotFound(f"sweep {sweep} has no run {id!r}; `runyard runs` and result rows give their ids")
    return record, plan, run
