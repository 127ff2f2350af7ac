"""Paired comparisons of pass rates."""

from itertools import combinations
from statistics import fmean

from runyard_collector.cells import Cell
from runyard_collector.inference import ALPHA, difference_interval, holm, paired_test
from runyard_collector.report import Comparison, Side


def compare_sides(sides: dict[Side, list[Cell]], diagnosed: set[str]) -> list[Comparison]:
    """Arms within a model first, then models within an arm and arms that have no model.

    `diagnosed` names the arms that had diagnostic feedback.
    """
    rates = {side: {c.task: c.pass_rate for c in cells if c.scored} for side, cells in sides.items()}
    pairs = [(a, b) for a, b in combinations(sides, 2) if _differ_in_one_way(a, b)]
    pairs.sort(key=lambda pair: (pair[0].model != pair[1].model, pair[0].arm != pair[1].arm))
    comparisons = [
        _compare(a, b, rates, comparable=(a.arm in diagnosed) == (b.arm in diagnosed)) for a, b in pairs
    ]

    tested = [(c, c.p_value, c.difference or 0) for c in comparisons if c.p_value is not None]
    adjusted = holm([p_value for _, p_value, _ in tested])
    for (comparison, _, difference), p_adjusted in zip(tested, adjusted, strict=True):
        comparison.p_adjusted = p_adjusted
        if p_adjusted <= ALPHA:
            comparison.better = comparison.a if difference > 0 else comparison.b
    return comparisons


def _differ_in_one_way(a: Side, b: Side) -> bool:
    """A difference between two arms on two models could be due to either."""
    return a.arm == b.arm or a.model == b.model or a.model is None or b.model is None


def _compare(a: Side, b: Side, rates: dict[Side, dict[str, float]], *, comparable: bool) -> Comparison:
    of_a, of_b = rates[a], rates[b]
    differences = [rate - of_b[task] for task, rate in of_a.items() if task in of_b]
    if not differences:
        return Comparison(a=a, b=b, tasks=0, comparable=comparable)
    interval = difference_interval(differences)
    test = paired_test(differences) if comparable else None
    return Comparison(
        a=a,
        b=b,
        tasks=len(differences),
        comparable=comparable,
        difference=fmean(differences),
        ci_low=interval.low,
        ci_high=interval.high,
        p_value=test.p_value if test else None,
        test=test.name if test else None,
    )
