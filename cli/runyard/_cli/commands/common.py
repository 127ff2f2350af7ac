"""The steps that several commands share."""

import atexit
import re
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import closing
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from typer import Exit

from runyard._local.child_worker import ChildWorker
from runyard_core.errors import BadInput

if TYPE_CHECKING:
    from pydantic import BaseModel

    from runyard.client import Client
    from runyard_core.api_models import Submission, SweepStatus

Item = TypeVar("Item", bound="BaseModel")
Columns = Mapping[str, Callable[[Item], object]]


def connect() -> "Client":
    """Return a client of the server, which is closed when the command exits."""
    from runyard.client import Client

    client = Client()
    atexit.register(client.close)
    return client


def is_path(source: str) -> bool:
    """Tell a file or folder from a sweep's id, which is hexadecimal."""
    return not re.fullmatch("[0-9a-f]+", source) or Path(source).exists()


def is_run_folder(run: str) -> bool:
    """Tell a folder from a run's id, which is its sweep's id, a dot and its own key."""
    return "/" in run or is_path(run.partition(".")[0]) or Path(run).exists()


def require_redirected_output() -> None:
    if sys.stdout.isatty():
        raise BadInput("Parquet is not text; send it to a file, as with: > rows.parquet")


def start_worker(slots: int) -> closing[ChildWorker]:
    """Start a local worker. Call this before any slow import, so that both processes import in parallel."""
    return closing(ChildWorker(slots))


def print_submission(submission: "Submission") -> None:
    from runyard._runtime import display

    display.warnings(submission.warnings)
    print(submission.id, flush=True)


def follow(id: str) -> "SweepStatus":
    """Show the sweep's progress until it is over, and return its last status."""
    from runyard._runtime import display

    return display.follow(connect().watch(id, on_outage=display.outage))


def print_json(items: Iterable["BaseModel"]) -> None:
    sys.stdout.writelines(f"{item.model_dump_json()}\n" for item in items)


def print_list(items: Sequence[Item], columns: Columns[Item], as_json: bool = False) -> None:
    """Print one JSON object a line, or a table. `columns` maps each heading to a function for its cell."""
    from runyard._runtime import display

    if as_json:
        print_json(items)
    else:
        display.table(list(columns), ([cell(item) for cell in columns.values()] for item in items))


def exit_if_unscored(status: "SweepStatus") -> None:
    """Exit with 3 if any run is unscored, or with 4 if the preflight left no task to run."""
    if not status.counts.total:
        raise Exit(4)
    if status.counts.unscored:
        raise Exit(3)
