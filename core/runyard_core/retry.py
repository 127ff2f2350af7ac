"""The table of causes: what follows an attempt that measured nothing."""

import random
from dataclasses import dataclass
from typing import Literal

from runyard_core.results import Cause, RunError

MAX_SESSIONS_CUT_SHORT = 5
MAX_DELAY_S = 120.0

_RETRIED: set[Cause] = {"worker_lost", "sandbox", "image", "agent_setup", "provider"}


class Unmeasured(Exception):
    """Ends an attempt for a cause that is not the agent's, and so must not be scored."""

    def __init__(self, kind: Cause, message: str) -> None:
        super().__init__(message)
        self.error = RunError(kind=kind, message=message.encode(errors="replace").decode()[-2000:])


@dataclass(frozen=True)
class Retry:
    """Queue the run again. `charge` names the allowance that this uses up, if any."""

    delay_s: float = 0
    charge: Literal["failures", "cuts"] | None = None


def decide(cause: Cause, *, failures: int, cuts: int, retries: int, base_delay_s: float) -> Retry | None:
    """None means that the run is unscored. `failures` and `cuts` count the attempts before this one."""
    if cause == "quota":
        return Retry(charge="cuts") if cuts < MAX_SESSIONS_CUT_SHORT else None
    if cause not in _RETRIED or failures >= retries:
        return None
    if cause == "worker_lost":
        return Retry(charge="failures")  # The lease has been the wait.
    ceiling = min(MAX_DELAY_S, base_delay_s * 2**failures)
    return Retry(random.uniform(ceiling / 2, ceiling), "failures")
