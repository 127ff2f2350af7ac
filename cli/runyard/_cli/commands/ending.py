"""What ends a command that has waited for a server's sweep."""

from typing import TYPE_CHECKING

from runyard._cli.commands.common import connect, exit_if_unscored

if TYPE_CHECKING:
    from runyard_core.api_models import SweepStatus


def show_answer_and_exit(sweep: "SweepStatus", *, aside: bool = True) -> None:
    """By default the answer goes `aside`, to stderr, since scripts read an id or a status from stdout."""
    from runyard._runtime import display

    client = connect()
    display.outcome(client.report(sweep.id), sweep, client.results(sweep.id), aside=aside)
    if sweep.counts.unscored:
        display.note(f"To run the unscored ones again: runyard retry {sweep.id}")
        display.note(f"If you edit a task or an arm first: runyard submit FILE --revise {sweep.id}")
    display.note(f"More tables: runyard report {sweep.id} --details")
    exit_if_unscored(sweep)
