"""Finds the tasks that a sweep file's `tasks` entry, or an uploaded archive, holds."""

import glob
import os
import tempfile
from dataclasses import dataclass
from pathlib import Path

from runyard_core.errors import BadInput, Problem, suggestion
from runyard_core.tasks import harbor, humaneval
from runyard_core.tasks.bundle import digest_of
from runyard_core.tasks.model import Task

_TASK_PARTS = ("instruction.md", "tests/test.sh")


@dataclass(frozen=True)
class FoundTask:
    folder: Path
    digest: str
    task: Task


def find(entry: str, base: Path, scratch: Path) -> list[FoundTask]:
    """`entry` is a task folder, a folder of them, a glob or `humaneval:FILE`, relative to `base`."""
    if entry.startswith("humaneval:"):
        file = base / Path(entry.removeprefix("humaneval:").strip()).expanduser()
        if not file.is_file():
            raise BadInput(missing(file))
        return read_all(humaneval.write_tasks(file, Path(tempfile.mkdtemp(dir=scratch)), str(file)))
    path = base / Path(entry).expanduser()
    if path.is_file():
        raise BadInput(f'{path} is a file; name a task\'s folder, or write "humaneval:{entry}"')
    globbed = glob.iglob(os.path.expanduser(entry), root_dir=base, recursive=True)  # noqa: PTH111, PTH207
    matches = [path] if path.exists() else sorted(base / match for match in globbed)
    if not matches:
        raise BadInput(missing(path))
    folders = [folder for match in matches if match.is_dir() for folder in task_folders(match)]
    if not folders:
        raise BadInput(
            f"no task in {path}; a task is a folder with task.toml, instruction.md and tests/test.sh"
        )
    return read_all(list(dict.fromkeys(folders)))


def task_folders(folder: Path, depth: int = 6) -> list[Path]:
    if harbor.is_task(folder):
        return [folder]
    if any((folder / part).is_file() for part in _TASK_PARTS):
        raise BadInput(Problem("missing; a task needs this file", source=str(folder / "task.toml")))
    children = [c for c in sorted(folder.iterdir()) if c.is_dir() and not c.name.startswith(".")]
    return [found for child in children if depth for found in task_folders(child, depth - 1)]


def read_all(folders: list[Path]) -> list[FoundTask]:
    """Reports the problems of every broken task at once."""
    found, problems = [], []
    for folder in folders:
        try:
            name = folder.resolve().name if folder.name in ("", "..") else folder.name
            digest = digest_of(folder)  # First, since it refuses links that lead outside.
            found.append(FoundTask(folder, digest, harbor.read_task(folder, _printable(name))))
        except BadInput as error:
            problems += error.problems
    if problems:
        raise BadInput(*problems)
    return found


def _printable(name: str) -> str:
    return "".join(c if c.isprintable() else "?" for c in name)[:200]


def missing(path: Path) -> str:
    beside = [child.name for child in path.parent.iterdir()] if path.parent.is_dir() else []
    hint = suggestion(path.name, beside)
    remedy = hint if hint.startswith("did you mean") else "paths are relative to the sweep file"
    return f"{path} does not exist; {remedy}"
