"""Runs a second of a trivial task on Docker, whole process, beside Harbor and a bare loop on Docker's SDK.

The runs are by `oracle`, on the engine that `DOCKER_HOST` chooses. BENCH_CASES picks some of: `long`, 200
runs; `short`, 64 runs; and `repository`, 64 runs in a working folder of 7,000 files and 300 MB.
BENCH_PEERS picks some of those to compare with: `bare`, `tuned` and `stock`.

Tuned Harbor has an init process, no grace period at stop, and no network. The bare loop creates a container,
starts it, runs two commands and removes it. Beyond that, a run copies in the instruction and the tests, lists
the working folder before and after the agent, and reads the logs. All that is done from outside, so that no
program which the agent could have replaced handles it. Runyard skips the engine's network set-up for a
sandbox without one, and removes a sandbox before it records the result.
"""

import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import nullcontext
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from bench.figures import Figure, medians
from bench.rig import harbor
from bench.rig.images import ADD_REPOSITORY, built
from tests.rig.cluster import RUNYARD, clean_environment
from tests.rig.tasks import SANDBOX, SOLVE, WANTS_OK, write_sweep, write_task


@dataclass(frozen=True)
class _Case:
    runs: int
    speed_up: float
    """The target beside tuned Harbor."""
    has_repository: bool = False


_CASES = {"long": _Case(200, 6), "short": _Case(64, 5), "repository": _Case(64, 4, has_repository=True)}
CASES = os.environ.get("BENCH_CASES", " ".join(_CASES)).split()
PEERS = os.environ.get("BENCH_PEERS", "bare tuned").split()
SLOTS = 8
_OVER_BARE = 1.3
_TUNED = {"services": {"main": {"init": True, "stop_grace_period": "0s", "network_mode": "none"}}}


def measure(rounds: int) -> Iterator[Figure]:
    for name in CASES:
        case = _CASES[name]
        image = built(f"FROM {SANDBOX}\n{ADD_REPOSITORY}") if case.has_repository else nullcontext(SANDBOX)
        with image as tag:
            seconds = _time_all(tag, case.runs, rounds)
        yield from _figures(name, case, seconds)


def _time_all(image: str, runs: int, rounds: int) -> dict[str, float]:
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        # Harbor needs a registry for any other mode, so the task's own stays public and each is told apart.
        task = write_task(scratch / "task", environment={"network_mode": None, "docker_image": image})
        (task / "environment").mkdir()
        (scratch / "tuned.yaml").write_text(json.dumps(_TUNED))
        peers = {
            "bare": partial(_bare, image, runs),
            "tuned": partial(_harbor, task, runs, "--extra-docker-compose", scratch / "tuned.yaml"),
            "stock": partial(_harbor, task, runs),
        }
        trials = {"runyard": partial(_runyard, task, runs), **{name: peers[name] for name in PEERS}}
        return medians(rounds, trials, tell=True)


def _figures(name: str, case: _Case, seconds: dict[str, float]) -> Iterator[Figure]:
    ours = seconds["runyard"]
    yield Figure(f"Runyard, {name}: {case.runs} runs", f"{ours:.0f} s, {case.runs / ours:.2f} runs/s")
    if bare := seconds.get("bare"):
        found = f"{bare:.0f} s; Runyard takes {ours / bare:.2f}x"
        target = (f"{_OVER_BARE}x", ours / bare <= _OVER_BARE) if name == "long" else ()
        yield Figure("A bare SDK loop", found, *target)
    for peer in ("tuned", "stock"):
        if theirs := seconds.get(peer):
            found = f"{theirs:.0f} s; Runyard is {theirs / ours:.1f}x as fast"
            target = (f"{case.speed_up}x", theirs / ours >= case.speed_up) if peer == "tuned" else ()
            yield Figure(f"Harbor, {peer}", found, *target)


def _timed(command: list[object], env: dict[str, str] | None = None) -> float:
    started = time.monotonic()
    done = subprocess.run([*map(str, command)], env=env, capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return time.monotonic() - started


def _runyard(task: Path, runs: int) -> float:
    with tempfile.TemporaryDirectory() as out:
        sweep = write_sweep(
            task.parent, [task], {"a": {"agent": "oracle"}}, repetitions=runs, network="no-network"
        )
        env = clean_environment(RUNYARD_SANDBOX="docker", RUNYARD_CACHE_DIR=Path(out, "cache"))
        seconds = _timed([*RUNYARD, "run", sweep, "--out", Path(out, "out"), "--slots", SLOTS], env)
        rows = map(json.loads, Path(out, "out/results.jsonl").read_text().splitlines())
        assert [row["reward"] for row in rows] == [1] * runs
    return seconds


def _bare(image: str, runs: int) -> float:
    check = WANTS_OK.partition(" > ")[0]
    return _timed(
        [sys.executable, Path(__file__).parent / "rig/bare_loop.py", image, runs, SLOTS, SOLVE, check]
    )


def _harbor(task: Path, runs: int, *more: object) -> float:
    with tempfile.TemporaryDirectory() as jobs:
        command = [harbor.PROGRAM, "run", "-p", task, "-a", "oracle", "-k", runs, "-n", SLOTS, "-o", jobs]
        seconds = _timed([*command, "-y", "-q", *more], harbor.environment(task.parent))
        trials = [json.loads(file.read_text()) for file in Path(jobs).glob("*/*/result.json")]
        assert [trial["verifier_result"]["rewards"] for trial in trials] == [{"reward": 1}] * runs
    return seconds
