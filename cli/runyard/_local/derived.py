"""Regrades or forks what an output folder holds. The new sweep shares that folder's state.

The folder may be someone else's, so it must not say where this machine's keys are sent. Subscriptions come
from the user's own file.
"""

import os
from collections.abc import Mapping
from contextlib import ExitStack
from itertools import count
from pathlib import Path

from runyard._files.subscriptions_file import SubscriptionsFile, local_subscriptions, subscriptions_beside
from runyard._files.sweep_file import load_tasks, sweep_file_in
from runyard._local.checks import check_host, check_keys, check_outside_tasks
from runyard._local.child_worker import ChildWorker
from runyard._local.named_runs import out_folder_of
from runyard._local.outputs import STATE_FOLDER, check_no_foreign_files
from runyard._local.replays import show_replays
from runyard._local.stack import Stack, progress_and_report
from runyard._local.subscriptions import apply_subscriptions, key_commands
from runyard._runtime import display
from runyard_api.lookup import find_run, find_sweep
from runyard_core.api_models import SweepStatus
from runyard_core.errors import BadInput, suggestion
from runyard_core.planning.fork import forks_model
from runyard_core.settings import Settings
from runyard_core.spec.forks import ForkRequest
from runyard_core.spec.subscriptions import Subscription
from runyard_core.spec.sweeps import Model, Regrade, SweepSettings


def regrade(folder: Path, tasks: list[str], out: Path, worker: ChildWorker) -> SweepStatus:
    if not _holds_sweep(folder):
        raise BadInput(f"{folder} holds no sweep; give the --out folder of a `runyard run`, or a sweep's id")
    _check_out(out)
    settings = Settings.from_environment()
    with ExitStack() as cleanup:
        loaded = cleanup.enter_context(load_tasks(tasks))
        check_outside_tasks(out, loaded.tasks)
        stack = Stack.start(folder, settings, worker, cleanup)
        loaded.upload_to(stack.client)
        original, plan = find_sweep(stack.store, stack.folder.read("sweep") or "")
        commands = []
        if plan.judges:
            file = _file_at(subscriptions_beside(sweep_file_in(tasks) or Path("sweep.yaml")))
            remedy = "run this in the folder of its subscriptions.yaml, or give a sweep file in that folder"
            subscriptions = provide_subscriptions(stack, plan.judges, file, cleanup, "judge", remedy)
            check_keys(plan.model_copy(update={"variants": []}), subscriptions, file)
            commands = key_commands(plan.judges.values(), subscriptions)
        submission = stack.client.regrade(original.id, Regrade(tasks=loaded.request.tasks))
        display.warnings(submission.warnings)
        check_host(find_sweep(stack.store, submission.id)[1], settings)
        _link_to_origin(out, stack, submission.id)
        return stack.run(submission.id, out, progress_and_report, key_commands=commands)


def fork(
    run_folder: Path,
    request: ForkRequest,
    out: Path | None,
    subscriptions_file: Path | None,
    worker: ChildWorker,
) -> SweepStatus:
    folder, id = out_folder_of(run_folder), run_folder.resolve().name
    if not (run_folder.is_dir() and _holds_sweep(folder)):
        raise BadInput(f"{run_folder} is not a run of a `runyard run`; give a folder such as out/runs/ID")
    out = out or next(path for n in count(1) if not (path := folder / f"forks/{n}").exists())
    _check_out(out)
    settings = Settings.from_environment()
    with ExitStack() as cleanup:
        stack = Stack.start(folder, settings, worker, cleanup)
        _, original, run = find_run(stack.store, id)
        label, model = forks_model(original, run, request)
        models = original.judges | original.extra_models(run.variant) | {label: model}
        file = _file_at(subscriptions_file or subscriptions_beside(Path("sweep.yaml")))
        subscriptions = provide_subscriptions(
            stack, models, file, cleanup, "fork", "give its file with --subscriptions"
        )
        submission = stack.client.fork(id, request)
        display.warnings(submission.warnings)
        _, plan = find_sweep(stack.store, submission.id)
        check_keys(plan, subscriptions, file)
        check_host(plan, settings)
        _link_to_origin(out, stack, submission.id)
        commands = key_commands(models.values(), subscriptions)
        status = stack.run(submission.id, out, progress_and_report, key_commands=commands)
        show_replays(stack.client, submission.id)
        return status


def _holds_sweep(folder: Path) -> bool:
    return (folder / STATE_FOLDER / "sweep").is_file()


def _check_out(out: Path) -> None:
    if (out / STATE_FOLDER / "sweep").exists():
        raise BadInput(f"{out} holds the results of a sweep, which must be kept; choose another --out")
    check_no_foreign_files(out)


def _file_at(path: Path | None) -> SubscriptionsFile | None:
    return SubscriptionsFile(path) if path else None


def provide_subscriptions(
    stack: Stack,
    models: Mapping[str, Model],
    file: SubscriptionsFile | None,
    cleanup: ExitStack,
    user: str,
    remedy: str,
) -> dict[str, Subscription]:
    """Give the stack the subscriptions of these models, and return them."""
    subscriptions = local_subscriptions(SweepSettings(models=dict(models)), file, cleanup)
    if missing := [
        name for model in models.values() for name in model.subscriptions if name not in subscriptions
    ]:
        remedy = suggestion(missing[0], subscriptions) if file and subscriptions else remedy
        raise BadInput(f'the {user} needs subscription "{missing[0]}"; {remedy}')
    apply_subscriptions(stack, subscriptions)
    return subscriptions


def _link_to_origin(out: Path, stack: Stack, sweep: str) -> None:
    """Write the files that lead `runyard view` to the state. A fork's are named as a regrade's."""
    own = out / STATE_FOLDER
    own.mkdir(parents=True, exist_ok=True, mode=0o700)
    (own / "regrade").write_text(sweep)
    (own / "origin").write_text(os.path.relpath(stack.folder.path.resolve(), own.resolve()))
