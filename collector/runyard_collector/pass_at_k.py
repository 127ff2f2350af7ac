"""pass@k: the chance that at least one of k runs of a task passes, by the unbiased estimator."""

from math import prod
from statistics import fmean

from runyard_collector.cells import Cell
from runyard_collector.formatting import plural
from runyard_collector.report import PassAtK

_USUAL_K = (2, 3, 5, 10, 20, 50, 100)


def pass_at_k(cells: list[Cell], k: int) -> PassAtK:
    """Null unless every task has k scored runs: leaving some out would favour those that met no fault."""
    if short := sum(len(cell.scored) < k for cell in cells):
        return PassAtK(k=k, rate=None, reason=f"fewer than {k} scored runs on {plural(short, 'task')}")
    return PassAtK(k=k, rate=fmean(1 - _all_fail(len(cell.scored), cell.passes, k) for cell in cells))


def usual_pass_at_k(cells: list[Cell]) -> list[PassAtK]:
    repetitions = max(len(cell.scored) + len(cell.unscored) for cell in cells)
    return [pass_at_k(cells, k) for k in _USUAL_K if k <= repetitions]


def _all_fail(runs: int, passes: int, k: int) -> float:
    return prod(max(0, runs - passes - drawn) / (runs - drawn) for drawn in range(k))
