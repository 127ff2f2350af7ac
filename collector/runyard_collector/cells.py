"""Rows grouped into cells, the unit from which every part of a report is computed."""

from collections import defaultdict
from collections.abc import Iterable
from dataclasses import dataclass

from runyard_collector.report import Side
from runyard_core.results import ResultRow


@dataclass(frozen=True)
class Cell:
    """The repetitions of one task, arm and model."""

    task: str
    side: Side
    scored: list[ResultRow]
    unscored: list[ResultRow]

    @property
    def rows(self) -> list[ResultRow]:
        return self.scored + self.unscored

    @property
    def bucket(self) -> str | None:
        return min((row.bucket for row in self.rows if row.bucket is not None), default=None)

    @property
    def passes(self) -> int:
        return sum(row.outcome == "pass" for row in self.scored)

    @property
    def pass_rate(self) -> float:
        """Defined only for a cell with a scored run."""
        return self.passes / len(self.scored)


def group_cells(rows: Iterable[ResultRow]) -> list[Cell]:
    """Sorted by model, arm and task, so that a report does not depend on which run finished first."""
    groups: dict[tuple[str | None, str, str], list[ResultRow]] = defaultdict(list)
    for row in rows:
        groups[row.model, row.arm, row.task].append(row)
    cells = [
        Cell(
            task=task,
            side=Side(arm=arm, model=model),
            scored=[row for row in group if row.outcome != "unscored"],
            unscored=[row for row in group if row.outcome == "unscored"],
        )
        for (model, arm, task), group in groups.items()
    ]
    return sorted(cells, key=lambda cell: (*model_order(cell.side.model), cell.side.arm, cell.task))


def model_order(model: str | None) -> tuple[bool, str]:
    """A sort key that puts arms without a model last."""
    return model is None, model or ""


def by_side(cells: Iterable[Cell]) -> dict[Side, list[Cell]]:
    sides: dict[Side, list[Cell]] = defaultdict(list)
    for cell in cells:
        sides[cell.side].append(cell)
    return dict(sides)


def count_false_successes(scored: list[ResultRow]) -> int | None:
    known = [row.false_success for row in scored if row.false_success is not None]
    return sum(known) if known else None
