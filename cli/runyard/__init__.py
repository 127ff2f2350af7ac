"""Runyard's public Python: the client, and the types that it takes and gives.

The `runyard_*` packages are internal, and may change in any release.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from runyard.client import Client as Client
    from runyard_collector.report import Report as Report
    from runyard_collector.sweep_comparison import SweepComparison as SweepComparison
    from runyard_core.errors import BadInput as BadInput
    from runyard_core.errors import Conflict as Conflict
    from runyard_core.errors import NotFound as NotFound
    from runyard_core.errors import RunyardError as RunyardError
    from runyard_core.errors import Unavailable as Unavailable
    from runyard_core.resources import SweepStatus as SweepStatus
    from runyard_core.resources import TaskValidity as TaskValidity
    from runyard_core.results import ResultRow as ResultRow
    from runyard_core.subscriptions import Subscription as Subscription
    from runyard_core.sweeps import Budget as Budget
    from runyard_core.sweeps import Extension as Extension
    from runyard_core.sweeps import Regrade as Regrade
    from runyard_core.sweeps import Sweep as Sweep
    from runyard_worker.agents.plugin import AgentSession as AgentSession

# Imported on first use, so that the command line starts quickly.
_HOMES = {
    "runyard.client": ["Client"],
    "runyard_collector.report": ["Report"],
    "runyard_collector.sweep_comparison": ["SweepComparison"],
    "runyard_core.errors": ["BadInput", "Conflict", "NotFound", "RunyardError", "Unavailable"],
    "runyard_core.resources": ["SweepStatus", "TaskValidity"],
    "runyard_core.results": ["ResultRow"],
    "runyard_core.subscriptions": ["Subscription"],
    "runyard_core.sweeps": ["Budget", "Extension", "Regrade", "Sweep"],
    "runyard_worker.agents.plugin": ["AgentSession"],
}


def __getattr__(name: str) -> Any:
    for home, names in _HOMES.items():
        if name in names:
            return getattr(import_module(home), name)
    raise AttributeError(f"module 'runyard' has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted(name for names in _HOMES.values() for name in names)
