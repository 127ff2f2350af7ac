"""Commands that inspect or control running sessions."""

import time
from pathlib import Path
from typing import Annotated

from typer import Argument, Option, Typer

from runyard._cli.commands.common import connect, is_run_folder, print_json
from runyard._cli.commands.options import AsJson, Id
from runyard_core.errors import BadInput

app = Typer()

Run = Annotated[str, Argument(help="A run's id.")]
ApprovalId = Annotated[
    str | None,
    Option(
        "--id",
        help="The approval's id, from `runyard runs`. Give it so that you cannot answer a later "
        "request by accident.",
    ),
]


@app.command()
def runs(id: Id, as_json: AsJson = False) -> None:
    """List a sweep's active runs.

    It also shows each action that is waiting for `runyard approve` or `runyard deny`.
    """
    from runyard._runtime import display

    found = connect().runs(id)
    if as_json:
        print_json(found)
        return
    rows = [(run.id, run.task, run.arm, run.model, run.state) for run in found]
    display.table(["run", "task", "arm", "model", "state"], rows)
    for run in found:
        if pending := run.approval:
            # Control characters are escaped, not dropped, so that the user sees exactly what they approve.
            action = "".join(c if c.isprintable() or c in "\n\t" else ascii(c)[1:-1] for c in pending.input)
            heading = f"{run.id} waits for approval {pending.id} of this {pending.action} action:"
            display.untrusted(f"\n{heading}\n{action}\n")


@app.command()
def logs(
    run: Annotated[
        str,
        Argument(
            metavar="RUN|DIR", help="A run's id, a run's own folder, or the output folder of `runyard run`."
        ),
    ],
    follow: Annotated[
        bool, Option("--follow", "-f", help="Keep printing until the run ends. This needs a run's id.")
    ] = False,
    task: Annotated[str | None, Option(help="In an output folder, choose the run of this task.")] = None,
    arm: Annotated[str | None, Option(help="In an output folder, choose the run of this arm.")] = None,
    model: Annotated[
        str | None, Option(help="In an output folder, choose the run of the model with this label.")
    ] = None,
    repetition: Annotated[
        int | None, Option(help="In an output folder, choose the run with this repetition number.")
    ] = None,
) -> None:
    """Print a run's transcript, or the output of an agent that has none.

    While a run is under way, this shows the latest part. A folder needs no server.
    """
    from runyard._cli.folder_logs import LOG_NAMES, read_log
    from runyard._runtime import display
    from runyard_core.results.filters import RowFilter

    filter = RowFilter.of(task=task, arm=arm, model=model, repetition=repetition)
    if is_run_folder(run):
        if follow:
            raise BadInput("a folder holds only finished runs; remove --follow, or give a run's id")
        display.untrusted(read_log(Path(run), filter))
        return
    if filter != RowFilter():
        raise BadInput("--task, --arm, --model and --repetition are only for a folder; remove them")
    client = connect()
    log = client.live_log(run)
    if log.over:
        stored = client.run(run).artifacts
        name = next((name for name in LOG_NAMES if name in stored), None)
        display.untrusted(client.artifact(run, name).decode(errors="replace") if name else "")
        return
    display.untrusted(log.text)
    while follow and not log.over:
        time.sleep(0.25)
        log = client.live_log(run, log.next_cursor)
        display.untrusted(log.text)


@app.command()
def steer(
    id: Annotated[
        str,
        Argument(
            metavar="RUN|ID", help="A run's id, or a sweep's id to reach all its current and later sessions."
        ),
    ],
    message: Annotated[str, Argument(help="The text to send.")],
) -> None:
    """Send a message to a running agent's model.

    The model gets it at its next turn. The arm must have `controls: {steering: true}`.
    """
    connect().steer(id, message)


@app.command()
def approve(run: Run, which: ApprovalId = None) -> None:
    """Approve the action that a run is waiting on."""
    connect().decide(run, approve=True, approval_id=which)


@app.command()
def deny(
    run: Run,
    reason: Annotated[str, Option(metavar="TEXT", help="Tell the agent why.")] = "",
    which: ApprovalId = None,
) -> None:
    """Deny the action that a run is waiting on."""
    connect().decide(run, approve=False, reason=reason, approval_id=which)
