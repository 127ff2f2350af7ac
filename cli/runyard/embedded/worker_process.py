"""A worker as a process: `runyard worker` itself, and the one that `runyard run` starts."""

import os
import signal
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager
from pathlib import Path


def run_worker(slots: int, *, until_stdin_closes: bool) -> None:
    """SIGTERM or Ctrl-C drains. A second one stops at once, and requeues the runs under way."""
    from runyard.embedded.redis_server import open_store
    from runyard_core import logs
    from runyard_core.settings import Settings
    from runyard_worker.service import Service
    from runyard_worker.worker import Worker

    settings = Settings.from_environment()
    logs.configure(settings.log_level)
    with closing(Service(settings)) as service:
        deployment = service.deployment()
        store = open_store(settings.redis_url or deployment.redis_url, deployment.namespace)
        worker = Worker(settings, store, service, slots)

        def stop(*_: object) -> None:
            (worker.abandon if worker.draining else worker.drain)()

        def follow_parent() -> None:
            os.read(0, 1)
            worker.abandon()

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        if until_stdin_closes:
            threading.Thread(target=follow_parent, daemon=True).start()
        worker.run()
    # Celery's threads, and an image build that was given up, would hold up an orderly exit.
    os._exit(0)


@contextmanager
def child_worker(
    slots: int, env: Mapping[str, str], log: Path, lock: int
) -> Iterator[subprocess.Popen[bytes]]:
    """It outlives even a SIGKILL of this process just long enough to remove its sandboxes."""
    with (
        log.open("ab") as output,
        subprocess.Popen(
            [sys.executable, "-P", "-m", "runyard", "worker", "--slots", str(slots), "--until-stdin-closes"],
            env={**os.environ, **env},
            stdin=subprocess.PIPE,
            stdout=output,
            stderr=output,
            pass_fds=[lock],
            start_new_session=True,
        ) as process,
    ):
        yield process
