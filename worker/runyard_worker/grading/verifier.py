"""Runs a task's checks in the sandbox where the agent worked, after the agent has ended."""

import io
import shutil
import tarfile
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from runyard_core.retry import Unmeasured
from runyard_core.tasks.model import Task
from runyard_worker.grading.reward import NoReward, read_rewards
from runyard_worker.lease import Lease
from runyard_worker.output import Output
from runyard_worker.sandbox import Sandbox
from runyard_worker.sandbox.archives import deliver, entries
from runyard_worker.sandbox.shell import after, bash

# Partial credit is summed in floating point, where 0.6 + 0.3 + 0.1 is less than 1.
TOLERANCE = 1e-9
MAX_LOG_BYTES = 64 << 20
MAX_LOG_FILES = 500
_BRIEF_BYTES = 4000
_MAX_READ_BYTES = 1 << 30
_MAX_REWARD_BYTES = 1 << 20


@dataclass(frozen=True)
class Grade:
    rewards: dict[str, float]
    """`reward`, and whatever else the verifier reported."""
    timed_out: bool = False
    exit_status: int | None = None
    output: str = ""
    """The verifier's, head and tail."""

    def passes(self, threshold: float) -> bool:
        return self.rewards["reward"] >= threshold - TOLERANCE


@dataclass(frozen=True)
class Verifier:
    lease: Lease
    sandbox: Sandbox
    task: Task
    folder: Path
    env: Mapping[str, str]
    artifacts: Path

    def grade(self) -> Grade:
        """A check that stalls or gives no reward gets one more try, without running the agent again."""
        try:
            if not (grade := self._check()).timed_out:
                return grade
        except NoReward:
            pass
        (self.artifacts / "verifier.log").rename(self.artifacts / "verifier-first-try.log")
        try:
            return self._check()
        except NoReward as error:
            raise Unmeasured("grader", str(error)) from None

    def _check(self) -> Grade:
        with deliver(self.sandbox, replacing=["/tests", "/logs/verifier"]) as delivery:
            delivery.folder("/logs", 0o777)
            delivery.folder("/logs/verifier", 0o777)
            delivery.scripts("/tests", self.folder / "tests")
        output = Output()
        command = bash("/tests/test.sh", env=self.env, user=self.task.verifier_user)
        status = self.sandbox.run(
            command, output.write, after(self.task.verifier_timeout_s, lambda: self.lease.lost)
        )
        self.lease.check()
        (self.artifacts / "verifier.log").write_bytes(bytes(output))
        (brief := Output(_BRIEF_BYTES)).write(bytes(output))
        if status is None:
            return Grade({"reward": 0}, timed_out=True, output=brief.text())
        try:
            return Grade(read_rewards(self._collect_logs()), exit_status=status, output=brief.text())
        except NoReward as error:
            raise NoReward(f"{error}; it ended with status {status}: {output.last_words()}") from None

    def _collect_logs(self) -> dict[str, bytes]:
        """Keeps the files under `/logs`, as far as the limits allow, and returns the reward files."""
        # The second is for when the agent's own logs are too large to read past.
        for top in ("", "verifier/"):
            if (rewards := self._collect(top)) is not None:
                return rewards
            self.sandbox.flags.add("logs_truncated")
        raise NoReward(f"/logs/verifier holds more than {_MAX_READ_BYTES >> 20} MiB")

    def _collect(self, top: str) -> dict[str, bytes] | None:
        shutil.rmtree(self.artifacts / "logs", ignore_errors=True)
        rewards, room, files, read = {}, MAX_LOG_BYTES, 0, 0
        for inner, entry, content in entries(self.sandbox, f"/logs/{top}".rstrip("/")):
            name, read = top + inner, read + entry.size + tarfile.BLOCKSIZE
            if read > _MAX_READ_BYTES:
                return None
            if content is None:
                continue
            if name in ("verifier/reward.json", "verifier/reward.txt"):
                content = io.BytesIO(content.read(_MAX_REWARD_BYTES))
                rewards[name.removeprefix("verifier/")] = content.getvalue()
            elif entry.size > room or files >= MAX_LOG_FILES or not _is_portable(name):
                self.sandbox.flags.add("logs_truncated")
                continue
            room, files = room - entry.size, files + 1
            file = self.artifacts / "logs" / name
            file.parent.mkdir(parents=True, exist_ok=True)
            with file.open("wb") as out:
                shutil.copyfileobj(content, out)
        return rewards


def _is_portable(name: str) -> bool:
    """Whether whoever downloads the artifacts will be able to unpack a file of this name."""
    return name.isprintable() and len(name.encode()) <= 200 and name.count("/") < 32
