"""Links with readable names to the folders of runs, which are named by id."""

import os
from contextlib import suppress
from pathlib import Path
from urllib.parse import quote

from runyard_core.disks import is_full
from runyard_core.results.rows import ResultRow

FOLDER = "by-task"


def link_run(out: Path, row: ResultRow) -> None:
    """Make `by-task/TASK/ARM,MODEL,REPETITION` lead to the run's folder."""
    name = ",".join(_file_name(part) for part in (row.arm, row.model, str(row.repetition)) if part)
    link = out / FOLDER / _file_name(row.task) / name
    try:
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../runs/{row.run_id}")
    except OSError as error:  # Some file systems have no links, or allow no name this long.
        if is_full(error):
            raise


def unlink_runs(out: Path) -> None:
    """Remove the links, and leave whatever a user has put beside them."""
    for link in list((out / FOLDER).glob("*/*")):
        if link.is_symlink() and link.readlink().parent == Path("../../runs"):
            link.unlink()
            with suppress(OSError):
                link.parent.rmdir()


def out_folder_of(run: Path) -> Path:
    """Return the output folder that holds a run's folder, or a link to one."""
    folder = run.parent / run.readlink() if run.is_symlink() else run
    return Path(os.path.normpath(folder / "../.."))


def _file_name(label: str) -> str:
    escaped = "".join(quote(each, safe="") if each in "/,%" else each for each in label)
    return escaped.replace(".", "%2E", 1) if escaped.startswith(".") else escaped
