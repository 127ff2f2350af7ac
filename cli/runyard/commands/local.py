"""Commands that need no server."""

import shutil
from pathlib import Path
from typing import Annotated

import typer

from runyard.commands import DEFAULT_SLOTS, Slots, exit_by
from runyard_core.errors import BadInput

app = typer.Typer()

_STARTER = Path(__file__).parents[1] / "starter"


@app.command()
def init(folder: Annotated[Path, typer.Argument(help="Where to write it.")] = Path()) -> None:
    """Write a small sweep that runs without a key."""
    names = [
        p.relative_to(_STARTER) for p in _STARTER.rglob("*") if p.is_file() and "__pycache__" not in p.parts
    ]
    if taken := sorted(str(folder / name) for name in names if (folder / name).exists()):
        raise BadInput(f"{taken[0]} already exists; give an empty folder: runyard init FOLDER")
    try:
        for name in names:
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(_STARTER / name, folder / name)
    except OSError as error:
        raise BadInput(f"{folder}: {error.strerror}; give a folder that you can write to") from None
    print(f"Run the starter sweep with:\n\n    runyard run {folder / 'sweep.yaml'} --out {folder / 'out'}")


@app.command()
def run(
    sweep: Annotated[Path, typer.Argument(help="The sweep file.")] = Path("sweep.yaml"),
    out: Annotated[Path, typer.Option(help="The folder for results. The same one resumes.")] = Path("out"),
    slots: Slots = DEFAULT_SLOTS,
    subscriptions: Annotated[
        Path | None, typer.Option(help="By default, subscriptions.yaml beside the sweep.")
    ] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Print the matrix and its least time.")] = False,
) -> None:
    """Run a sweep on this machine, and write its report."""
    from runyard.embedded import run as embedded

    if status := embedded.run(sweep, out, subscriptions, slots, dry=dry_run):
        exit_by(status)
