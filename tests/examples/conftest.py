import json
import shutil
import subprocess
from pathlib import Path

import pytest


class Workspace:
    """A task's starting files, worked on and graded under bubblewrap with only the host's /usr."""

    def __init__(self, task, folder):
        self.task = task
        self.app = shutil.copytree(task / "environment", folder / "app")
        self.logs = folder / "logs"
        self.logs.mkdir()

    def run(self, *command, reveal=None):
        arguments = ["bwrap", "--unshare-all", "--die-with-parent", "--clearenv", "--ro-bind", "/usr", "/usr"]
        for path in map(Path, ["/bin", "/lib", "/lib64"]):
            arguments += ["--ro-bind-try", path, path]
        arguments += [
            "--proc",
            "/proc",
            "--dev",
            "/dev",
            "--tmpfs",
            "/tmp",
            "--setenv",
            "PATH",
            "/usr/bin:/bin",
        ]
        arguments += ["--bind", self.app, "/app", "--bind", self.logs, "/logs", "--chdir", "/app"]
        if reveal:
            arguments += ["--ro-bind", self.task / reveal, f"/{reveal}"]
        return subprocess.run([*arguments, *command], capture_output=True, text=True, check=True).stdout

    def solve(self):
        self.run("/solution/solve.sh", reveal="solution")

    def grade(self):
        self.run("/tests/test.sh", reveal="tests")
        reward = self.logs / "verifier/reward.json"
        return json.loads(reward.read_text()) if reward.exists() else None


@pytest.fixture
def workspace(tmp_path):
    return lambda task: Workspace(task, tmp_path)
