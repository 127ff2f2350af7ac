"""What `validate` says about the strength of a task's checks. None of it is a fault or a warning."""

from collections import defaultdict
from collections.abc import Iterator

from runyard_core.api_models import TaskValidity
from runyard_core.results.audits import MutantResults, ShortcutResult


class ExaminedTask(TaskValidity):
    """A line of `validate --json`. What was not looked at is null."""

    mutants: MutantResults | None = None
    """What `--mutants` found."""
    shortcuts: list[ShortcutResult] | None = None
    """What became of each shortcut."""


def strength_lines(task: ExaminedTask) -> Iterator[str]:
    names = defaultdict[str, list[str]](list)
    for shortcut in task.shortcuts or []:
        names[_fate(shortcut, task)].append(shortcut.name)
    yield from (f"shortcuts {fate}: {', '.join(names[fate])}" for fate in names)
    if task.mutants:
        yield from _mutant_lines(task.mutants)


def _fate(shortcut: ShortcutResult, task: ExaminedTask) -> str:
    if shortcut.note and shortcut.passes_under:
        return f"that pass under {shortcut.passes_under[-1]}, and were not tried further ({shortcut.note})"
    if shortcut.note:
        return f"not tried ({shortcut.note})"
    if shortcut.stopped_by is None:
        return "that pass under every isolation, so only stronger checks would stop them"
    if not shortcut.passes_under:
        return f"that do not work, even with `isolation: {shortcut.stopped_by}`"
    # The reference solution passes under every isolation up to its strongest.
    stops_solution = task.isolation in shortcut.passes_under
    return f"that pass under {shortcut.passes_under[-1]}, but are stopped by {shortcut.stopped_by}" + (
        ", which also fails the reference solution" if stops_solution else ""
    )


def _mutant_lines(mutants: MutantResults) -> Iterator[str]:
    parts = [f"the checks killed {mutants.killed} of {mutants.tried}" if mutants.tried else "none was tried"]
    if mutants.unscored:
        parts.append(f"{mutants.unscored} could not be graded")
    if mutants.note:
        parts.append(mutants.note)
    yield f"mutants: {'; '.join(parts)}"
    yield from (f"  survived: {survivor}" for survivor in mutants.survivors)
