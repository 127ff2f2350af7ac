"""Checks on a copy of the sandbox, of which the agent and its processes can learn nothing."""

import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from runyard_core.retry import Unmeasured
from runyard_worker.clock import AgentClock
from runyard_worker.grading.verifier import Grade, Verifier
from runyard_worker.judgement import Evidence
from runyard_worker.lease import LeaseLost
from runyard_worker.preparation import await_health
from runyard_worker.sandbox import POLL_S, Sandbox


def check_copy(verifier: Verifier) -> Grade:
    with verifier.sandbox.copy() as twin:
        return _grade(verifier, twin)


@contextmanager
def timed_checks(
    verifier: Verifier, clock: AgentClock, every_s: float | None, evidence: Evidence
) -> Iterator[None]:
    """Adds a point to `evidence.curve` for each `every_s` of the agent's time, as far as checks keep up."""
    if every_s is None:
        yield
        return
    curve = evidence.curve = evidence.curve or []
    over = threading.Event()

    def watch() -> None:
        while not over.wait(POLL_S):
            if clock.agent_seconds >= ((curve[-1]["agent_seconds"] or 0) if curve else 0) + every_s:
                curve.append({"agent_seconds": round(clock.agent_seconds, 3), "reward": None})
                curve[-1]["reward"] = _reward_now(verifier, clock)

    watcher = threading.Thread(target=watch, daemon=True)
    watcher.start()
    try:
        yield
    finally:
        over.set()
        with clock.aside():
            watcher.join()


def _reward_now(verifier: Verifier, clock: AgentClock) -> float | None:
    """A point that cannot be measured is null, and does not disturb the session."""
    try:
        with ExitStack() as cleanup:
            with clock.aside():  # Docker freezes a container while it takes the snapshot.
                twin = cleanup.enter_context(verifier.sandbox.copy())
            scratch = Path(cleanup.enter_context(tempfile.TemporaryDirectory(prefix="runyard-")))
            return _grade(replace(verifier, artifacts=scratch), twin).rewards["reward"]
    except (Unmeasured, LeaseLost, OSError):
        return None


def _grade(verifier: Verifier, twin: Sandbox) -> Grade:
    if verifier.task.healthcheck:
        await_health(twin, verifier.task.healthcheck, verifier.lease)
    try:
        return replace(verifier, sandbox=twin).grade()
    finally:
        verifier.sandbox.flags |= twin.flags
