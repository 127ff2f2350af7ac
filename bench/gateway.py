"""What the gateway adds to 64 streams from a sandbox, beside the same client calling the provider itself.

The way through the gateway includes rates that are checked but never bind. A bubblewrap sandbox's connection
is the gateway's own. A Docker sandbox's also passes through the relay and the engine.

Each stream has 40 chunks a second, and each request 16 KB. Every chunk must reach the agent before the
provider sends the next.

The first byte is that of the model's text. The gateway holds back the empty event with which a stream opens,
so that it can still send the request again.
"""

import json
import shlex
import subprocess
import sys
from collections.abc import Iterator
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from statistics import median
from typing import Any

from bench.figures import Figure, medians
from bench.rig.limits_fleet import MODEL, Fleet, cpu_seconds, fleet

_CLIENT = (Path(__file__).parent / "rig" / "limits_streams.py").read_text()
_PIECE = "x" * 16
_PIECES, _PIECE_EVERY_S = 40, 0.025
_TARGETS_MS = {"bubblewrap": 5, "Docker": 8}

_REPLIES = {
    "Steady.": {"text": _PIECE * _PIECES, "chunk_delay_s": _PIECE_EVERY_S},
    "Slow.": {"text": _PIECE * 5, "chunk_delay_s": 0.2},
    "Short.": {"text": _PIECE},
}

_Seen = list[dict[str, Any]]


@dataclass(frozen=True)
class _Load:
    prompt: str
    requests: int
    spread_s: float
    streams: int = 64
    pieces: bool = False


_STEADY = _Load("Steady.", requests=2, spread_s=_PIECES * _PIECE_EVERY_S)
_AT_ONCE = _Load("Short.", requests=1, spread_s=0)
_SLOW = _Load("Slow.", requests=1, spread_s=0.5, pieces=True)
_SHORT = _Load("Short.", requests=15, spread_s=0)


class _Ways:
    def __init__(self, on: Fleet) -> None:
        self._on = on
        talks = [{"prompt_contains": k, "replies": [v], "repeat_last": True} for k, v in _REPLIES.items()]
        self.account = on.account(talks)
        self._limit_only_the_subscription(rpm=10**6, tpm=10**9)

    def direct(self, load: _Load) -> _Seen:
        env = {"OPENAI_BASE_URL": self.account.provider.url, "OPENAI_API_KEY": "-", "RUNYARD_MODEL": MODEL}
        command = [sys.executable, "-c", _CLIENT, json.dumps(asdict(load))]
        return list(json.loads(subprocess.check_output(command, env=env)))

    def through_the_gateway(self, load: _Load) -> _Seen:
        command = shlex.join(["python3", "-c", _CLIENT, json.dumps(asdict(load))])
        (row,) = self._on.results(self._on.submit(self.account, command, 1))
        return list(json.loads(self._on.cluster.artifact(row, "agent.log")))

    def cpu_ms(self, load: _Load) -> tuple[float, float]:
        """In the worker and in Redis, for each request. It includes a share of the run around them."""
        pids = (self._on.workers[0].pid, self._on.cluster.redis.process.pid)
        before = [cpu_seconds(pid) for pid in pids]
        requests = len(self.through_the_gateway(load))
        worker, redis = (cpu_seconds(pid) - was for pid, was in zip(pids, before, strict=True))
        return 1000 * worker / requests, 1000 * redis / requests

    def _limit_only_the_subscription(self, **rates: int) -> None:
        """A provider with limits would go through its whole window at each request."""
        name, cluster = self.account.subscription, self._on.cluster
        limited = cluster.store.subscriptions.all()[name].model_copy(update=rates)
        cluster.client.apply_subscriptions({name: limited})


def measure(rounds: int) -> Iterator[Figure]:
    with fleet(workers=1, slots=1) as on:
        ways = _Ways(on)
        yield _first_byte(ways, "bubblewrap", rounds)
        yield Figure("The same, when all 64 ask at one instant", _added_ms(ways, _AT_ONCE, rounds)[1])
        yield _unbuffered(ways)
        worker_ms, redis_ms = ways.cpu_ms(_SHORT)
        yield Figure(
            "CPU for a request of 16 KB", f"{worker_ms:.2f} ms in the worker, {redis_ms:.2f} in Redis"
        )
        chunk_ms = (ways.cpu_ms(replace(_STEADY, requests=3))[0] - worker_ms) / (_PIECES - 1)
        yield Figure("CPU for each further chunk", f"{chunk_ms:.3f} ms in the worker")
    with fleet(workers=1, slots=1, sandbox="docker") as on:
        ways = _Ways(on)
        yield _first_byte(ways, "Docker", rounds)
        yield Figure("The same, with 8 streams", _added_ms(ways, replace(_STEADY, streams=8), rounds)[1])
        yield _unbuffered(ways)


def _first_byte(ways: _Ways, sandbox: str, rounds: int) -> Figure:
    added, found = _added_ms(ways, _STEADY, rounds)
    steady = f"64 streams of {1 / _PIECE_EVERY_S:.0f} chunks a second from {sandbox}"
    target_ms = _TARGETS_MS[sandbox]
    measure = f"Gateway: added time to the first byte, {steady}"
    return Figure(measure, found, f"p50 under {target_ms} ms", added < target_ms)


def _added_ms(ways: _Ways, load: _Load, rounds: int) -> tuple[float, str]:
    def p50_ms(seen: _Seen) -> float:
        return 1000 * median(request["first_byte_s"] for request in seen)

    through, direct = medians(
        rounds,
        {
            "through": lambda: p50_ms(ways.through_the_gateway(load)),
            "direct": lambda: p50_ms(ways.direct(load)),
        },
    ).values()
    return through - direct, f"p50 {through - direct:.1f} ms ({through:.1f} ms against {direct:.1f} ms)"


def _unbuffered(ways: _Ways) -> Figure:
    seen = ways.through_the_gateway(_SLOW)
    sent = {record.headers["x-stream"]: record.pieces_sent_at for record in ways.account.provider.requests}
    in_time = [
        came < next_sent
        for request in seen
        for came, next_sent in zip(request["pieces"][:-1], sent[request["name"]][1:], strict=True)
    ]
    return Figure(
        "Gateway: chunks that reach the agent before the provider sends the next",
        f"{sum(in_time)} of {len(in_time)}",
        "all",
        all(in_time),
    )
