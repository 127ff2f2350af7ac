"""Commands for task authors."""

import json
from contextlib import nullcontext
from pathlib import Path
from typing import Annotated, Literal

from typer import Argument, Exit, Option, Typer

from runyard._cli.commands.common import (
    connect,
    exit_if_unscored,
    follow,
    is_path,
    print_submission,
    start_worker,
)
from runyard._cli.commands.ending import show_answer_and_exit
from runyard._cli.commands.options import DEFAULT_SLOTS, TASK_SOURCES, AsJson, Slots
from runyard_core.errors import BadInput
from runyard_core.spec.maxima import MAX_MUTANTS

app = Typer()

Tasks = Annotated[
    list[str],
    Argument(help=f"Task folders, globs, {TASK_SOURCES}. Or give one sweep file, to use its tasks."),
]


@app.command()
def validate(
    tasks: Tasks,
    repetitions: Annotated[
        int, Option(min=1, max=1000, help="How many times to run each trial, to expose flaky checks.")
    ] = 3,
    image: Annotated[
        str | None, Option(help="The container image for check-script tasks, which name none of their own.")
    ] = None,
    network: Annotated[
        Literal["public", "no-network"] | None, Option(help="The most network access that a task may have.")
    ] = None,
    git_history: Annotated[
        Literal["keep", "prune"] | None,
        Option(
            help="With prune, remove the git commits that HEAD does not lead to. The default depends on "
            "the task's format."
        ),
    ] = None,
    mutants: Annotated[
        int,
        Option(
            min=0,
            max=MAX_MUTANTS,
            help="Make this many copies of each reference solution, each with a small bug, and show which "
            "ones the checks miss.",
        ),
    ] = 0,
    shortcuts: Annotated[bool, Option(help="Try known ways to pass without solving the task.")] = True,
    strict: Annotated[bool, Option("--strict", help="Exit with 4 for a warning too.")] = False,
    server: Annotated[bool, Option("--server", help="Run on the server, not on this machine.")] = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Keep the files of each trial in this folder.")
    ] = None,
    slots: Slots = DEFAULT_SLOTS,
    as_json: AsJson = False,
) -> None:
    """Find broken tasks.

    Each task's reference solution must pass its checks, and doing nothing must fail them. The exit status is
    4 if any task is broken.
    """
    if server and out:
        raise BadInput("--out is for trials on this machine; a server keeps their files itself")
    with nullcontext() if server else start_worker(slots) as worker:
        from runyard._cli import validate as validation
        from runyard._runtime import display

        overrides = {"image": image, "network": network, "git_history": git_history}
        trials = validation.load_trials(tasks, repetitions, mutants=mutants, shortcuts=shortcuts, **overrides)
        found, where = validation.validate(trials, worker, out, validation.subscriptions_for(tasks))
    if mutants:
        validation.explain_missing_mutants(found)
    lines = [t.model_dump_json() for t in found] if as_json else validation.format_findings(found, where)
    display.untrusted("".join(f"{line}\n" for line in lines))
    if any(task.faults or (strict and task.warnings) for task in found):
        raise Exit(4)


@app.command()
def regrade(
    source: Annotated[
        str, Argument(metavar="ID|FOLDER", help="A sweep's id, or the output folder of `runyard run`.")
    ],
    tasks: Tasks,
    wait: Annotated[
        bool, Option("--wait", help="For a sweep on a server, show its progress until it is over.")
    ] = False,
    out: Annotated[
        Path | None,
        Option(metavar="DIR", help="Where to write the new results of a FOLDER. By default, FOLDER/regrade."),
    ] = None,
    slots: Slots = DEFAULT_SLOTS,
) -> None:
    """Grade a finished sweep again, with corrected tasks.

    Each task that you give replaces the sweep's task of the same name. The agents' saved work is graded, so
    no agent runs. The result is a new sweep, whose rows have both the old and the new grade.
    """
    if is_path(source):
        with start_worker(slots) as worker:
            from runyard._local import derived

            exit_if_unscored(derived.regrade(Path(source), tasks, out or Path(source, "regrade"), worker))
        return
    if out:
        raise BadInput("--out is for a folder; a server keeps the regrade as a sweep, and prints its id")
    submission = connect().regrade(source, tasks)
    print_submission(submission)
    if wait:
        show_answer_and_exit(follow(submission.id))


@app.command()
def units(
    task: Annotated[Path, Argument(help="The task's folder.")],
    done: Annotated[
        list[str] | None,
        Option(
            metavar="UNIT", help="Treat this unit as done. Repeat the flag, or separate units with commas."
        ),
    ] = None,
    run: Annotated[
        Path | None, Option(metavar="DIR", help="Show how far the run in this folder got.")
    ] = None,
    as_json: AsJson = False,
    extract: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Write the files that the agent starts with to this new folder, and list nothing. This "
            "works for any kind of task.",
        ),
    ] = None,
) -> None:
    """List a unit graph's units, or extract a task's files.

    A unit graph is a task made of units of work that depend on each other. The list ends with the frontier:
    the units that can be started now.
    """
    if extract:
        if done or run or as_json:
            raise BadInput("--extract lists nothing; give it without --done, --run and --json")
        from runyard._cli.starting_tree import extract_starting_tree

        extract_starting_tree(task, extract)
        print(extract)
        return
    from runyard._cli.unit_listing import format_units, list_units
    from runyard._runtime import display

    rows = list_units(task, [id for ids in done or [] for id in ids.split(",") if id], run)
    if as_json:
        print("\n".join(map(json.dumps, rows)))
    else:
        display.untrusted(format_units(rows))
