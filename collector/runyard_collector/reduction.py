"""From result rows to a report."""

from collections import defaultdict
from collections.abc import Iterable

from runyard_collector.arms import DIAGNOSTIC_FLAG, SCRIPTED_FLAG, summarise_arm
from runyard_collector.buckets import judge_buckets
from runyard_collector.cells import by_side, group_cells
from runyard_collector.comparisons import compare_sides
from runyard_collector.notes import write_notes
from runyard_collector.report import Provenance, Report
from runyard_collector.scoring import score_cells
from runyard_core.results import ResultRow


def build_report(
    rows: Iterable[ResultRow],
    *,
    name: str | None = None,
    provenance: Provenance | None = None,
    total: int | None = None,
) -> Report:
    """Reduce one row a run, in any order. With fewer rows than `total`, the report is partial."""
    results = list(rows)
    cells = group_cells(results)
    sides = by_side(cells)
    scoreboard = score_cells(cells)
    digests = _task_digests(results)
    diagnosed = {row.arm for row in results if DIAGNOSTIC_FLAG in row.flags}
    report = Report(
        name=name,
        notes=[],
        runs=len(results),
        total=total,
        partial=total is not None and len(results) < total,
        unscored=sum(len(cell.unscored) for cell in cells),
        tasks=len({cell.task for cell in cells}),
        arms=[
            summarise_arm(side, its_cells, diagnostic_feedback=side.arm in diagnosed)
            for side, its_cells in sides.items()
        ],
        comparisons=compare_sides(sides, diagnosed),
        scoreboard=scoreboard,
        buckets=judge_buckets(scoreboard),
        provenance=_complete(provenance or Provenance(), results, digests),
    )
    report.notes = list(write_notes(report, [task for task, seen in digests.items() if len(seen) > 1]))
    return report


def _task_digests(rows: list[ResultRow]) -> dict[str, set[str]]:
    digests: dict[str, set[str]] = defaultdict(set)
    for row in rows:
        if row.task_digest:
            digests[row.task].add(row.task_digest)
    return dict(sorted(digests.items()))


def _complete(given: Provenance, rows: list[ResultRow], digests: dict[str, set[str]]) -> Provenance:
    """Add what the rows themselves tell, which is all that an offline report has."""
    tasks = {task: min(seen) for task, seen in digests.items() if len(seen) == 1} | given.tasks
    scripted = given.scripted or any(SCRIPTED_FLAG in row.flags for row in rows)
    return given.model_copy(update={"tasks": tasks, "scripted": scripted})
