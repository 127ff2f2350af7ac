"""Commands that submit and manage a server's sweeps."""

from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Option, Typer

from runyard._cli.commands.common import connect, follow, print_json, print_submission
from runyard._cli.commands.ending import show_answer_and_exit
from runyard._cli.commands.log_options import PassThreshold, RewardKey, refuse_grading_options
from runyard._cli.commands.options import AsJson, DryRun, Id, SkipBroken, Yes
from runyard_core.errors import BadInput, Conflict

if TYPE_CHECKING:
    from runyard_core.api_models import SweepStatus

app = Typer()

Wait = Annotated[
    bool,
    Option("--wait", help="Show the sweep's progress until it is over. Exit with 3 if runs are unscored."),
]

_SWEEPS_LISTED = 50


@app.command()
def submit(
    sweep: Annotated[Path, Argument(help="The sweep file.")],
    wait: Wait = False,
    dry_run: DryRun = False,
    skip_broken: SkipBroken = False,
    revise: Annotated[
        str | None,
        Option(
            metavar="ID",
            help="Replace this sweep, instead of starting a new one. Runs that the edit does not change "
            "keep their results.",
        ),
    ] = None,
    yes: Yes = False,
) -> None:
    """Send a sweep to the server, and print its id.

    Only the tasks that the server lacks are uploaded.
    """
    from runyard._files.sweep_file import load_sweep
    from runyard._runtime import display
    from runyard._runtime.forecast import confirm_edit, show_preview

    client = connect()
    with load_sweep(sweep, skip_broken=skip_broken) as loaded:
        loaded.upload_to(client)
        if dry_run:
            show_preview(client.preview(loaded.request, revises=revise))
            return
        if revise is None:
            submission = client.submit(loaded.request)
        else:
            if running := client.status(revise).counts.running:
                display.note(f"Runs under way: {running:,}. Any that this edit changes will start again.")
            confirm_edit(client.preview(loaded.request, revises=revise), yes=yes)
            submission = client.revise(revise, loaded.request)
    print_submission(submission)
    if wait:
        last = follow(submission.id)
        if loaded.request.preflight and last.state == "done":
            with suppress(Conflict):
                broken = [task for task in client.validation(last.id) if task.faults]
                display.warnings(f"{task.task} was set aside: {'; '.join(task.faults)}" for task in broken)
        show_answer_and_exit(last)


@app.command()
def status(
    id: Annotated[
        str | None, Argument(metavar="[ID]", help="A sweep's id. Leave it out to list sweeps.")
    ] = None,
    owner: Annotated[str | None, Option(metavar="NAME", help="List only this owner's sweeps.")] = None,
    as_json: AsJson = False,
) -> None:
    """Show a sweep's progress, or list the latest sweeps."""
    from runyard._runtime import display
    from runyard_collector.report.formatting import printable

    if id is not None and owner is not None:
        raise BadInput("give an id or --owner, not both")
    client = connect()
    sweeps = list(islice(client.sweeps(owner=owner), _SWEEPS_LISTED)) if id is None else [client.status(id)]
    if as_json:
        print_json(sweeps)
    elif id is None:
        rows = [
            (s.id, s.name, s.owner, s.state, f"{s.created_at:%Y-%m-%d %H:%M}", display.status_line(s))
            for s in sweeps
        ]
        display.table(["id", "name", "owner", "state", "submitted (UTC)", "progress"], rows)
    else:
        display.status(sweeps[0])
        if sweeps[0].owner:
            print(printable(f"owner: {sweeps[0].owner}"))


@app.command()
def watch(id: Id) -> None:
    """Follow a sweep to its end, and show its results."""
    show_answer_and_exit(follow(id), aside=False)


@app.command()
def artifacts(
    run: Annotated[str, Argument(help="A run's id, which is `run_id` in its result row.")],
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR", help="The folder to save them in. By default, a folder named after the run's id."
        ),
    ] = None,
    attempt: Annotated[
        int | None,
        Option(help="Download the files of the attempt with this number, instead of the last one."),
    ] = None,
) -> None:
    """Download a run's logs, transcript and changes."""
    connect().save_artifacts(run, out or Path(run), attempt=attempt)
    print(out or run)


@app.command()
def pause(id: Id) -> None:
    """Pause a sweep. Sessions that have begun still finish."""
    _show_status(connect().pause(id))


@app.command()
def resume(
    id: Id,
    max_cost_usd: Annotated[
        float | None, Option(min=1e-9, max=10**6, help="The sweep's new total budget, in dollars.")
    ] = None,
    max_tokens: Annotated[
        int | None, Option(min=1, max=10**13, help="The sweep's new total budget, in tokens.")
    ] = None,
) -> None:
    """Resume a paused sweep, or raise its budget."""
    from runyard_core.spec.sweeps import Budget

    _show_status(connect().resume(id, Budget(max_cost_usd=max_cost_usd, max_tokens=max_tokens)))


@app.command()
def cancel(id: Id) -> None:
    """Stop a sweep at once.

    Its sandboxes are stopped, and runs without a result become unscored. `runyard retry` starts those again.
    """
    _show_status(connect().cancel(id))


@app.command()
def retry(
    id: Annotated[str, Argument(metavar="ID", help="A sweep's id, or a run's id to retry only that run.")],
    wait: Wait = False,
) -> None:
    """Run a sweep's unscored runs again.

    That includes cancelled runs, but never runs that passed or failed. A single run cannot be retried if its
    sweep was ended early or its arm was halted.
    """
    if Path(id).is_dir():
        raise BadInput(f"{id} is a folder; to run its unscored runs again, repeat the same `runyard run`")
    _show_status(sweep := connect().retry(id))
    if wait:
        show_answer_and_exit(follow(sweep.id))


@app.command()
def extend(
    id: Id,
    more: Annotated[
        Path | None,
        Argument(
            metavar="[FILE]",
            help="A file with the tasks, arms and models to add. It may also be the edited sweep file, if "
            "the edit takes no result away.",
        ),
    ] = None,
    repetitions: Annotated[
        int | None, Option(min=1, max=10**9, help="The new total number of repetitions.")
    ] = None,
    wait: Wait = False,
) -> None:
    """Add repetitions, tasks, arms or models to a sweep.

    The results so far are kept. If the sweep was ended early, run `runyard retry` first.
    """
    from runyard._runtime import display
    from runyard_core.spec.sweeps import Extension

    if more is None and repetitions is None:
        raise BadInput("nothing to add; give a file of tasks, arms or models, or --repetitions")
    client = connect()
    if more:
        display.warnings(client.extend(id, more).warnings)
    if repetitions:
        client.extend(id, Extension(repetitions=repetitions))
    _show_status(client.status(id))
    if wait:
        show_answer_and_exit(follow(id))


@app.command()
def delete(id: Id) -> None:
    """Delete a sweep that is over.

    This removes its results, its artifacts and the tasks that no other sweep uses. Those tasks must be
    uploaded again before their next use. They stay if the history's database is down.

    If the command is interrupted, run it again. Until then the sweep is still listed, but cannot be retried,
    changed, regraded or exported.
    """
    connect().delete(id, prune_tasks=True)


@app.command()
def export(
    id: Id,
    out: Annotated[
        Path | None,
        Option(dir_okay=False, metavar="FILE", help="The archive to write. By default, ID.tar.gz."),
    ] = None,
) -> None:
    """Save a whole sweep as one archive.

    The archive has the sweep's results, artifacts and tasks, including their hidden checks.
    """
    out = out or Path(f"{id}.tar.gz")
    if not out.parent.is_dir():
        raise BadInput(f"{out.parent} does not exist; make it, or choose another --out")
    connect().export(id, out)
    print(out)


@app.command("import")
def import_(
    archive: Annotated[
        Path,
        Argument(
            exists=True,
            metavar="ARCHIVE|LOGS",
            help="An archive from `runyard export`, or the logs of Harbor or Inspect.",
        ),
    ],
    reward_key: RewardKey = None,
    pass_threshold: PassThreshold = None,
) -> None:
    """Add an exported sweep or other logs to the server.

    It prints the sweep's id. An exported sweep keeps the id that it had. One that was not over comes in as
    cancelled, and `runyard retry` continues it.
    """
    from runyard._cli.logs import import_logs, is_logs

    if archive.is_dir() or is_logs(archive):
        print(import_logs(connect(), archive, reward_key, pass_threshold))
    else:
        refuse_grading_options(reward_key, pass_threshold)
        print(connect().import_(archive).id)


def _show_status(sweep: "SweepStatus") -> None:
    from runyard._runtime import display

    display.status(sweep)
