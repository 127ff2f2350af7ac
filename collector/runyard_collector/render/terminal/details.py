"""Renders the further tables that `--details` asks for."""

from collections.abc import Iterator

from rich.console import Group, RenderableType
from rich.text import Text

from runyard_collector.render.terminal.parts import Row, table, text
from runyard_collector.report import formatting as show
from runyard_collector.report.model import (
    ArmSummary,
    BehaviourComparison,
    Bucket,
    Comparison,
    EquipmentUse,
    Report,
)
from runyard_collector.report.recommendation import recommendation

_MAX_COMPARISONS = 10
_MAX_EQUIPMENT = 12
_MAX_BEHAVIOUR_TABLES = 3


def detail_tables(report: Report) -> Iterator[RenderableType]:
    arms = report.arms
    if continued := show.continued_arms(report):
        yield table([_continuation_row(arm) for arm in continued])
    if with_units := [arm for arm in arms if arm.units]:
        yield table([_units_row(arm) for arm in with_units])
    if any(arm.pass_at_k or arm.cost_per_solved_usd for arm in arms):
        largest_k = max((each.k for arm in arms for each in arm.pass_at_k), default=None)
        yield table([_repetitions_and_cost_row(arm, largest_k) for arm in arms])
    if report.comparisons:
        shown = sorted(report.comparisons, key=lambda pair: pair.better is None)[:_MAX_COMPARISONS]
        grid = table([_comparison_row(pair) for pair in shown], label_columns=2)
        if hidden := len(report.comparisons) - len(shown):
            grid.caption = text(f"The full report has {hidden} more.", "dim")
        yield grid
    if report.behaviours:
        yield from map(_behaviour_table, report.behaviours[:_MAX_BEHAVIOUR_TABLES])
        hidden = len(report.behaviours[_MAX_BEHAVIOUR_TABLES:])
        yield text(show.NO_CAUSE + (f" The full report has {hidden} more." if hidden else ""), "dim")
    if offered := show.offered_equipment(report):
        grid = table([_equipment_row(arm, use) for arm, use in offered[:_MAX_EQUIPMENT]], label_columns=2)
        hidden = len(offered) - grid.row_count
        more = f" The full report has {hidden:,} more." if hidden else ""
        grid.caption = text(show.USE_IS_NO_CAUSE + more, "dim")
        yield grid
    if report.buckets:
        yield table([_bucket_row(bucket) for bucket in report.buckets], label_columns=3)
        yield text(recommendation(report))


def _continuation_row(arm: ArmSummary) -> Row:
    return {
        "With continuation": show.arm_label(arm),
        "First-try\npass rate": text(show.percent(arm.first_try_pass_rate), "bold"),
        "Final\npass rate": text(show.percent(arm.pass_rate), "bold"),
        "Mean\nphases": show.number(arm.mean_phases, 2),
    }


def _units_row(arm: ArmSummary) -> Row:
    return {
        "With unit graphs": show.side(arm),
        "Resolve\nrate": text(show.percent(arm.units.resolve_rate if arm.units else None), "bold"),
        "Regressions\na run": show.number(arm.regressions_per_run, 2),
    }


def _repetitions_and_cost_row(arm: ArmSummary, k: int | None) -> Row:
    row: Row = {"Arm / model": show.side(arm)}
    if k:
        row[f"pass@{k}"] = show.percent(show.rates_by_k(arm.pass_at_k).get(k))
        row[f"pass^{k}"] = show.percent(show.rates_by_k(arm.pass_hat_k).get(k))
    row["USD a\nsolved task"] = show.figure(arm, "cost_per_solved_usd")
    return row


def _comparison_row(pair: Comparison) -> Row:
    holm_p = show.p_value(pair.p_adjusted)
    return {
        "A": text(show.side(pair.a), "bold green" if pair.a == pair.better else ""),
        "B": text(show.side(pair.b), "bold green" if pair.b == pair.better else ""),
        "A - B\npoints": text(show.points(pair.difference), "bold"),
        "95%\ninterval": show.difference_range(pair),
        "p": show.p_value(pair.p_value),
        "Holm p": holm_p if pair.comparable else Text("not\ncomparable", "bold yellow"),
    }


def _behaviour_table(pair: BehaviourComparison) -> Group:
    rows: list[Row] = [
        {
            "Where they disagree": show.behaviour_name(each),
            "Tasks": show.tasks_with_behaviour(pair, each),
            "In A": show.percent(each.a.share),
            "In B": show.percent(each.b.share),
            "Gap,\npoints": text(show.points(each.gap), "bold" if each.gap else "dim"),
        }
        for each in pair.behaviours
    ]
    return Group(text(f"A is {show.side(pair.a)}, and B is {show.side(pair.b)}."), table(rows))


def _equipment_row(arm: ArmSummary, use: EquipmentUse) -> Row:
    return {
        "Arm / model": show.side(arm),
        "Offered": show.equipment_name(use),
        "Share\nof runs": text(show.percent(use.share), "bold"),
        "Used\nin": show.runs_that_used(use),
        "Unknown": text(str(use.unknown), "yellow" if use.unknown else ""),
        "Pass rate\nwhen used": show.percent(use.pass_rate_used),
        "When\nnot": show.percent(use.pass_rate_unused),
    }


def _bucket_row(bucket: Bucket) -> Row:
    def describe(arm: str, score: float | None) -> str:
        marks = {"disqualified": bucket.disqualified, "incomplete": bucket.incomplete}
        applied = ", ".join(mark for mark, arms in marks.items() if arm in arms)
        return f"{arm} {show.number(score, 1)}" + (f" ({applied})" if applied else "")

    return {
        "Bucket": bucket.bucket,
        "Favoured": text(show.bucket_verdict(bucket), "bold" if bucket.winner else ""),
        "Composite scores": ", ".join(describe(arm, score) for arm, score in bucket.scores.items()),
    }
