"""Makes a started sandbox ready for a session. None of this is on the agent's clock or holds a token."""

import threading
import time
from collections import OrderedDict
from pathlib import Path

from runyard_core.retry import Unmeasured
from runyard_core.tasks.harbor import read_instruction
from runyard_core.tasks.model import Healthcheck, Task
from runyard_worker.lease import Lease
from runyard_worker.output import Output
from runyard_worker.sandbox import INSTRUCTION_FILE, Command, Sandbox
from runyard_worker.sandbox.archives import deliver
from runyard_worker.sandbox.shell import after, bash
from runyard_worker.workspace import Baseline

_BASELINES_KEPT = 32


def furnish(sandbox: Sandbox, task: Task, folder: Path, lease: Lease) -> None:
    with deliver(sandbox) as delivery:
        for path in ("/logs", "/logs/agent", "/logs/artifacts", "/logs/verifier"):
            delivery.folder(path, 0o777)
        delivery.file(INSTRUCTION_FILE, read_instruction(folder))
        if task.copies_environment:
            delivery.tree(sandbox.workdir, folder / "environment")
    # Also shows that commands can run at all, so that a later failure to run one is the agent's doing.
    owner = task.agent_user if task.copies_environment and sandbox.workdir != "/" else None
    check = (
        Command(["chown", "-R", owner, "."], user="0") if owner else Command(["true"], user=task.agent_user)
    )
    output = Output(2000)
    if sandbox.run(check, output.write, after(300, lambda: lease.lost)) != 0:
        lease.check()
        raise Unmeasured("image", f"the sandbox cannot run `{' '.join(check.argv)}`: {output.last_words()}")
    if task.healthcheck:
        await_health(sandbox, task.healthcheck, lease)


def await_health(sandbox: Sandbox, check: Healthcheck, lease: Lease) -> None:
    """As Docker does it: failures count only once the start period is over."""
    started, failures = time.monotonic(), 0
    while True:
        output = Output(2000)
        if sandbox.run(bash(check.command), output.write, after(check.timeout_s, lambda: lease.lost)) == 0:
            return
        starting = time.monotonic() - started < check.start_period_s
        failures += not starting
        if failures >= max(1, check.retries):
            raise Unmeasured(
                "sandbox", f"the task's health check failed {failures} times: {output.last_words()}"
            )
        lease.sleep(check.start_interval_s if starting else check.interval_s)


class Baselines:
    """The most recent ones. The arms of a task run together, so few are needed."""

    def __init__(self) -> None:
        self._kept: OrderedDict[tuple[str, str | None], Baseline] = OrderedDict()
        self._lock = threading.Lock()

    def of(self, digest: str, sandbox: Sandbox) -> Baseline:
        key = (digest, sandbox.image_id)
        baseline = self._kept.get(key) or Baseline(sandbox)
        with self._lock:
            self._kept[key] = baseline
            self._kept.move_to_end(key)
            if len(self._kept) > _BASELINES_KEPT:
                self._kept.popitem(last=False)
        return baseline
