"""`runyard shell`: opens a finished run's sandbox on this machine, with the agent's saved work in place."""

import json
import os
import sys
import tempfile
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path

from runyard._cli.commands.common import connect, is_run_folder
from runyard._cli.own_sandbox import own_sandbox
from runyard._local.named_runs import out_folder_of
from runyard._local.run_folder import RunFolder, open_run_store
from runyard._runtime import display
from runyard_api.blobs import FolderBlobs, bundle_name
from runyard_api.lookup import run_setup
from runyard_core.api_models import RunSetup
from runyard_core.errors import BadInput, RunyardError
from runyard_core.results.causes import UnscoredError
from runyard_core.settings import Settings
from runyard_core.spec.sweeps import Grading
from runyard_core.tasks import bundle, discovery
from runyard_worker.environment.prepare import PreparedSandbox
from runyard_worker.environment.saved_work import can_be_restored, restore_artifacts, restore_changes
from runyard_worker.sandbox.base import Command
from runyard_worker.sandbox.shell import agent_bash
from runyard_worker.workspace.changes import Changes

_INTERACTIVE = ["sh", "-c", "command -v bash >/dev/null && exec bash -i; exec sh -i"]


def open_shell(run: str, script: str | None) -> int:
    """Run the script, or else a shell on the terminal or on stdin. Return its exit status."""
    with tempfile.TemporaryDirectory(prefix="runyard-") as scratch:
        task_folder, artifacts = Path(scratch, "task"), Path(scratch, "run")
        task_folder.mkdir()
        if is_run_folder(run):
            artifacts = Path(run)
            setup = _from_folder(artifacts, task_folder)
        else:
            setup = _from_server(run, task_folder, artifacts)
        found = discovery.read_stored(task_folder)
        task, terms = (
            found.task.with_fields(name=setup.task),
            setup.terms.model_copy(update={"grading": Grading()}),
        )
        try:
            with own_sandbox(task, task_folder, terms, setup.arm) as prepared:
                _restore(prepared, artifacts)
                prepared.sandbox.switch_network(prepared.factory.networks(task).agent)
                return _run(prepared, script)
        except UnscoredError as error:
            raise RunyardError(f"the sandbox of {run} could not be opened: {error}") from None


def _from_folder(run: Path, task_folder: Path) -> RunSetup:
    if not (run / "summary.json").is_file():
        raise BadInput.at(
            run, "holds no files of a run; give a folder such as out/runs/ID, of a run that kept its files"
        )
    folder = RunFolder(out_folder_of(run))
    with ExitStack() as cleanup:
        _, store = open_run_store(folder, Settings.from_environment(), cleanup)
        setup = run_setup(store, run.resolve().name)
    if (file := FolderBlobs(folder.state / "blobs").open(bundle_name(setup.task_digest))) is None:
        raise BadInput.at(folder.out, "no longer holds the run's task")
    with file:
        bundle.unpack(file, task_folder)
    return setup


def _from_server(run: str, task_folder: Path, artifacts: Path) -> RunSetup:
    client = connect()
    setup = client.run_setup(run)
    client.save_artifacts(run, artifacts)
    client.save_task(run, task_folder)
    return setup


def _restore(prepared: PreparedSandbox, artifacts: Path) -> None:
    file, sandbox = artifacts / "summary.json", prepared.sandbox
    summary = json.loads(file.read_bytes()) if file.is_file() else {}
    restore_artifacts(prepared, artifacts)
    if not summary.get("changes") or sandbox.workdir == "/":
        display.warnings(["the run saved no working folder, so this is the task as the agent found it"])
        return
    changes = Changes(**summary["changes"])
    if not can_be_restored(changes, sandbox):
        display.warnings(["only part of the agent's work was saved"])
    if summary.get("image_id") not in (None, sandbox.image_id):
        display.warnings(["this machine's image differs from the one that the run used"])
    restore_changes(prepared, artifacts, changes.deleted)


def _run(prepared: PreparedSandbox, script: str | None) -> int:
    sandbox, user = prepared.sandbox, prepared.factory.task.agent_user
    if script is None and sys.stdin.isatty():
        display.note(f"The agent's work is in {sandbox.workdir}. On exit, the sandbox is removed.")
        return sandbox.attach(Command(_INTERACTIVE, env={"TERM": os.environ.get("TERM", "xterm")}, user=user))

    def write(data: bytes) -> None:
        sys.stdout.buffer.write(data)
        sys.stdout.buffer.flush()

    command = replace(agent_bash(sys.stdin.read() if script is None else script), user=user)
    return sandbox.run(command, write, stop=lambda: False) or 0
