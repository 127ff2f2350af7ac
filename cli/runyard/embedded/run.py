"""`runyard run`: the whole stack, privately, for one sweep."""

import secrets
import signal
import subprocess
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path

from runyard import display
from runyard.client import Client
from runyard.embedded.checks import check_apart, check_host, check_keys
from runyard.embedded.folder import StateFolder
from runyard.embedded.outputs import STATE_FOLDER, Outputs, check_free
from runyard.embedded.redis_server import free_port, open_store, private_redis
from runyard.embedded.roles import running, serving_api
from runyard.embedded.worker_process import child_worker
from runyard.subscriptions_file import SubscriptionsFile, usual_subscriptions
from runyard.sweep_file import Loaded, load_sweep
from runyard_api.blobs import FolderBlobs
from runyard_collector.formatting import plural
from runyard_core import logs
from runyard_core.errors import BadInput, RunyardError
from runyard_core.estimate import preview
from runyard_core.planning import make_plan, plan_warnings
from runyard_core.resources import SweepStatus
from runyard_core.results import RunError
from runyard_core.settings import Settings
from runyard_core.store import Store
from runyard_core.subscriptions import Subscription
from runyard_core.sweeps import Sweep
from runyard_scheduler.scheduler import Scheduler
from runyard_worker.health import REST_S

_LOOPBACK = "127.0.0.1"
_STUCK_S = 1.5


View = Callable[[Client, str, Path], AbstractContextManager[Callable[[SweepStatus], None]]]
"""Shows a sweep: it is given each status, and ends once the files are written."""


@dataclass(frozen=True)
class _Stack:
    folder: StateFolder
    store: Store
    client: Client
    worker: subprocess.Popen[bytes]


@contextmanager
def _progress(client: Client, sweep: str, out: Path) -> Iterator[Callable[[SweepStatus], None]]:
    with display.progress() as show:
        yield show
    last = client.status(sweep)
    display.outcome(client.report(sweep), last, client.results(sweep))
    display.note(f"The report is {out / 'report.html'}; the rows and each run's files are beside it.")
    if last.counts.unscored:
        display.note("Once their cause is mended, the same command runs the unscored ones again.")


def run(
    sweep_file: Path,
    out: Path,
    subscriptions_file: Path | None,
    slots: int,
    *,
    dry: bool = False,
    view: View = _progress,
) -> SweepStatus | None:
    settings = Settings.from_environment()
    beside = [sweep_file.parent / f"subscriptions.{ending}" for ending in ("yaml", "yml", "json")]
    subscriptions_file = subscriptions_file or next((path for path in beside if path.exists()), None)
    with ExitStack() as cleanup:
        with load_sweep(sweep_file) as loaded:
            file = SubscriptionsFile(subscriptions_file) if subscriptions_file else None
            wanted = {name for model in loaded.request.models.values() for name in model.subscriptions}
            subscriptions = usual_subscriptions(wanted) | (file.subscriptions() if file else {})
            tasks = {found.digest: found.task for found in loaded.tasks}
            plan = make_plan(loaded.request, tasks, subscriptions)
            subscriptions |= file.serve_scripts(wanted, cleanup) if file else {}
            if dry:
                warnings = plan_warnings(plan, tasks, subscriptions)
                try:
                    check_keys(plan, subscriptions, file)
                except BadInput as missing:
                    warnings.append(str(missing))
                display.preview(preview(plan, warnings, subscriptions))
                return None
            check_keys(plan, subscriptions, file)
            check_apart(out, loaded.tasks)
            check_free(out)
            check_host(plan, loaded.tasks, settings)
            signal.signal(signal.SIGTERM, signal.default_int_handler)
            display.note(f"Starting {plural(plan.total, 'run')}.")
            stack = _start(out, settings, slots, cleanup)
            sweep = _submit(stack, loaded, subscriptions)
        outputs = Outputs(out, stack.store, stack.client, sweep)
        outputs.rewrite()
        if any(arm.controls.approval or arm.controls.steering for arm in plan.arms.values()):
            display.note(
                f"To approve or steer from another shell: . {stack.folder.path / 'env'}; runyard runs {sweep}"
            )
        try:
            cleanup.enter_context(running(Scheduler(stack.store).run))
            with view(stack.client, sweep, out) as show:
                status = _follow(stack, sweep, outputs, show)
                _stop(stack.worker, wait=False)
                outputs.finish()
        except KeyboardInterrupt:
            display.note("Stopping." + " The same command goes on from here." * (view is _progress))
            _stop(stack.worker)
            outputs.finish()
            raise
        return status


def _start(out: Path, settings: Settings, slots: int, cleanup: ExitStack) -> _Stack:
    enter = cleanup.enter_context
    folder = StateFolder(out / STATE_FOLDER)
    lock = enter(folder.locked())
    logs.configure(settings.log_level, enter((folder.path / "runyard.log").open("a")))
    url = settings.redis_url or enter(private_redis(folder, lock, settings, _LOOPBACK, free_port()))
    store = enter(open_store(url, folder.remember("namespace", lambda: f"runyard-{secrets.token_hex(6)}")))
    if (earlier := folder.recall("sweep")) and earlier not in store.sweeps.newest(1):
        remedy = "set RUNYARD_REDIS_URL as it was then, or choose another --out"
        raise BadInput(f"the sweep in {out} was kept in another Redis than this one; {remedy}")
    store.workers.dismiss_all()
    token = secrets.token_urlsafe(32)
    api = enter(serving_api(store, FolderBlobs(folder.path / "blobs"), settings, token, _LOOPBACK, 0))
    (folder.path / "env").write_text(f"export RUNYARD_URL={api} RUNYARD_TOKEN={token}\n")
    env = {"RUNYARD_URL": api, "RUNYARD_TOKEN": token, "RUNYARD_REDIS_URL": url}
    worker = enter(child_worker(slots, env, folder.path / "worker.log", lock))
    return _Stack(folder, store, enter(Client(api, token)), worker)


def _submit(stack: _Stack, loaded: Loaded[Sweep], subscriptions: dict[str, Subscription]) -> str:
    client, store = stack.client, stack.store
    client.apply_subscriptions(subscriptions)
    for name in subscriptions:
        store.subscriptions.enable(name, keep_cooldowns=True)  # Its key or credit may have been mended since.
    client.upload_missing(loaded.tasks)
    if earlier := store.sweeps.newest(1):
        before = client.status(earlier[0]).counts
        submission = client.revise(earlier[0], loaded.request)
        counts = client.retry(submission.id).counts
        if (stale := before.passed + before.failed - counts.done) > 0:
            display.note(
                f"Set aside {plural(stale, 'result')} of an earlier sweep. Running that restores them."
            )
        display.note(f"Resuming: {counts.done} of {counts.total} runs are done.")
    else:
        submission = client.submit(loaded.request)
    display.warnings(submission.warnings)
    return stack.folder.remember("sweep", lambda: submission.id)


def _follow(stack: _Stack, sweep: str, outputs: Outputs, show: Callable[[SweepStatus], None]) -> SweepStatus:
    """Until the sweep is over, or only a person could make it go on."""
    while not stack.client.workers():
        _check_alive(stack)
        time.sleep(0.05)
    moving_at = time.monotonic()
    for status in stack.client.watch(sweep, every_s=0.1, patience_s=10):
        show(status)
        outputs.catch_up()
        _check_alive(stack)
        if status.counts.running or status.until or status.state not in ("paused", "blocked"):
            moving_at = time.monotonic()
            continue
        # A worker that is out of rotation may well return, so it gets longer.
        in_rotation = any(worker.out_of_rotation is None for worker in stack.client.workers())
        if time.monotonic() - moving_at > (_STUCK_S if in_rotation else REST_S + 10):
            stack.store.sweeps.close(sweep, RunError(kind="quota", message=status.reason or ""))
    return status


def _check_alive(stack: _Stack) -> None:
    if stack.worker.poll() is not None:
        raise RunyardError(f"the worker died; see {stack.folder.path / 'worker.log'}, then run this again")


def _stop(worker: subprocess.Popen[bytes], *, wait: bool = True) -> None:
    assert worker.stdin
    worker.stdin.close()
    if wait:
        worker.wait()
