"""Runs the task's reference solution."""

from runyard_core.results import StopReason
from runyard_worker.environment import resolve
from runyard_worker.sandbox.archives import deliver
from runyard_worker.sandbox.shell import bash
from runyard_worker.session import Session


def run(session: Session) -> StopReason:
    with deliver(session.sandbox) as delivery:
        delivery.scripts("/solution", session.folder / "solution")
    env = {"DEBIAN_FRONTEND": "noninteractive"} | resolve(
        session.task.solution_env, session.host.settings.task_env
    )
    return session.run_program(bash("/solution/solve.sh", env=env))
