"""Commands that go back into a finished run."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from runyard._cli.commands.common import (
    connect,
    exit_if_unscored,
    follow,
    is_run_folder,
    print_submission,
    start_worker,
)
from runyard._cli.commands.options import DEFAULT_SLOTS, FolderSubscriptions, Slots
from runyard_core.errors import BadInput

app = Typer()

Run = Annotated[
    str, Argument(metavar="RUN", help="A run's id on the server, or its folder, such as out/runs/ID.")
]


@app.command()
def shell(
    run: Run,
    command: Annotated[
        str | None, Option("--command", "-c", help="Run this command instead of an interactive shell.")
    ] = None,
) -> None:
    """Open a shell in a copy of a finished run's sandbox.

    The sandbox starts on this machine, with the agent's changes to the working folder and the task's
    artifacts in place. The agent's processes, packages that it installed elsewhere, and the hidden checks are
    missing. The shell runs as the agent's user, with the agent's network. The command exits with the shell's
    status, and removes the sandbox.

    For a run on a server it needs the role `member` or `submit`, since it downloads the task.
    """
    from runyard._cli.shell import open_shell

    raise Exit(open_shell(run, command))


@app.command()
def fork(
    run: Run,
    turn: Annotated[int, Option(min=1, help="The last turn to replay, as transcript.md numbers them.")],
    model: Annotated[
        str | None, Option(help="Continue with another model: its label in the sweep, or a model id.")
    ] = None,
    subscription: Annotated[
        list[str] | None, Option(metavar="NAME", help="The subscription that serves that model.")
    ] = None,
    message: Annotated[
        str | None, Option(metavar="TEXT", help="A message to give the model after the last replayed turn.")
    ] = None,
    repetitions: Annotated[int, Option(min=1, help="How many times to continue from that turn.")] = 1,
    wait: Annotated[
        bool, Option("--wait", help="For a run on a server, show the fork's progress until it is over.")
    ] = False,
    out: Annotated[
        Path | None,
        Option(
            metavar="DIR",
            help="Where to write the results, if RUN is a folder. By default, forks/N in the original "
            "output folder.",
        ),
    ] = None,
    subscriptions: FolderSubscriptions = None,
    slots: Slots = DEFAULT_SLOTS,
) -> None:
    """Replay a run up to a turn, and continue from there.

    Up to that turn, the agent gets the model's recorded replies, which cost nothing. After it, the model is
    really called. This works with any agent that calls its model through Runyard's gateway.

    Only the model sees --message, after the output of that turn. The agent's program does not. Another model
    or subscription gets the earlier turns without their reasoning, which is signed for one account. If RUN is
    a folder, an arm's HTTP MCP servers need RUNYARD_MCP_ALLOW.

    A fork is a sweep of its own. Its row's `turns` and `cost_usd` include the recorded turns, and `spent_usd`
    does not. You cannot fork a fork, or a run of Runyard's first release, which recorded no replies.
    """
    from pydantic import ValidationError

    from runyard._local.replays import show_replays
    from runyard_core.spec.documents import validation_problems
    from runyard_core.spec.forks import ForkRequest

    try:
        request = ForkRequest(
            turn=turn, model=model, subscriptions=subscription or [], message=message, repetitions=repetitions
        )
    except ValidationError as error:
        raise BadInput(*validation_problems(error.errors(), "")) from None
    if is_run_folder(run):
        with start_worker(slots) as worker:
            from runyard._local import derived

            exit_if_unscored(derived.fork(Path(run), request, out, subscriptions, worker))
        return
    if out or subscriptions:
        raise BadInput("--out and --subscriptions are for a run's folder, such as out/runs/ID")
    client = connect()
    submission = client.fork(run, request)
    print_submission(submission)
    if wait:
        status = follow(submission.id)
        show_replays(client, submission.id)
        exit_if_unscored(status)
