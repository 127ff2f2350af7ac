"""Formats a report's figures as text, so that Markdown, HTML and the terminal agree."""

from collections.abc import Mapping, Sequence

from runyard_collector.report import model
from runyard_core.spec.fields import is_printable

UNKNOWN = "n/a"

USE_IS_NO_CAUSE = (
    "The agent chose when to use each, so a gap between the two pass rates is no proof of cause. "
    "For that, compare with an arm that lacks it."
)

NO_CAUSE = (
    "This is association, not cause: the arms differ in other ways too, "
    "and these tasks were picked by their results."
)

BEHAVIOURS = {
    "wrote_test": "wrote a test",
    "ran_check": "ran a check",
    "red_to_green": "went from red to green",
    "stopped_on_red": "stopped on red",
    "never_checked": "never checked its work",
    "used_skill": "used a skill",
}

_NAMES_SHOWN = 5


def printable(text: str) -> str:
    """Escape control characters, with which a label could break a line or send terminal commands."""
    if is_printable(text):
        return text
    return "".join(char if is_printable(char) else ascii(char)[1:-1] for char in text)


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def counts(tally: Mapping[str, int]) -> str:
    return ", ".join(f"{word} {count:,}" for word, count in tally.items()) or "none"


def name_list(names: Sequence[str]) -> str:
    more = f" and {len(names) - _NAMES_SHOWN:,} more" if len(names) > _NAMES_SHOWN else ""
    return ", ".join(names[:_NAMES_SHOWN]) + more


def dollars(value: float | None) -> str:
    return "<0.0001" if value and value < 0.0001 else number(value, 4 if value and value < 1 else 2)


def number(value: float | None, digits: int = 0) -> str:
    return UNKNOWN if value is None else f"{value:,.{digits}f}"


def percent(rate: float | None) -> str:
    return UNKNOWN if rate is None else f"{rate:.1%}"


def points(difference: float | None) -> str:
    return UNKNOWN if difference is None else f"{100 * difference:+z.1f}"


def p_value(p: float | None) -> str:
    return "<0.001" if p is not None and p < 0.001 else number(p, 3)


def rate_range(arm: model.ArmSummary) -> str:
    if arm.ci_low is None or arm.ci_high is None:
        return UNKNOWN
    return f"{100 * arm.ci_low:.0f} to {arm.ci_high:.0%}"


def difference_range(comparison: model.Comparison | model.Change) -> str:
    if comparison.ci_low is None or comparison.ci_high is None:
        return UNKNOWN
    return f"{100 * comparison.ci_low:+z.0f} to {100 * comparison.ci_high:+z.0f}"


def rates_by_k(estimates: list[model.PassAtK]) -> dict[int, float]:
    return {each.k: each.rate for each in estimates if each.rate is not None}


def figure(arm: model.ArmSummary, field: str) -> str:
    """Format a field of the summary, with a star if some runs did not report it."""
    value: float | None = getattr(arm, field)
    text = dollars(value) if field.endswith("_usd") else number(value, 2 if field == "mean_reward" else 0)
    source = {"cost_per_solved_usd": "cost_usd", "tokens_per_solved": "input_tokens"}.get(field, field)
    return f"{text}*" if source in arm.unreported and value is not None else text


def per_run(arm: model.ArmSummary, field: str) -> float | None:
    """Divide a sum of the summary by the scored runs that report it."""
    total: float | None = getattr(arm, field)
    return None if total is None else total / (arm.passes + arm.failures - arm.unreported.get(field, 0))


def units_resolved(arm: model.ArmSummary) -> str:
    return f"{arm.units.resolved}/{arm.units.total}" if arm.units else UNKNOWN


def cost_per_run(arm: model.ArmSummary) -> str:
    """Format the cost of a run, with a star if some runs did not report it."""
    return dollars(per_run(arm, "cost_usd")) + ("*" if "cost_usd" in arm.unreported else "")


def ranked(arms: Sequence[model.ArmSummary]) -> list[model.ArmSummary]:
    """Sort by pass rate, highest first. Sides without a scored run come last."""
    return sorted(arms, key=lambda arm: 1 if arm.pass_rate is None else -arm.pass_rate)


def standings(report: model.Report) -> dict[model.Side, model.Standing]:
    """Return a race's standings in their order, or nothing for any other sweep."""
    return {each.side: each for each in (report.early_stop.standings if report.early_stop else ())}


def ranking(report: model.Report) -> list[model.ArmSummary]:
    """Rank by pass rate, or a race by its standings, since its arms' own rates are of different tasks."""
    places = {each: place for place, each in enumerate(standings(report))}
    return sorted(ranked(report.arms), key=lambda arm: places.get(arm.side, len(places)))


def gap_to_leader(by_side: Mapping[model.Side, model.Standing], arm: model.ArmSummary) -> str:
    if arm.side not in by_side:
        return UNKNOWN
    return "leader" if arm.side == next(iter(by_side)) else points(by_side[arm.side].gap)


def side(of: model.Side | model.ArmSummary | model.CellScore) -> str:
    return of.arm if of.model is None else f"{of.arm} / {of.model}"


def matched_sides(change: model.Change) -> str:
    return side(change.b) if change.a == change.b else f"{side(change.a)} to {side(change.b)}"


def arm_label(arm: model.ArmSummary) -> str:
    return f"{side(arm)} (diagnostic feedback)" if arm.diagnostic_feedback else side(arm)


def continued_arms(report: model.Report) -> list[model.ArmSummary]:
    return [arm for arm in report.arms if arm.first_try_pass_rate is not None]


def offered_equipment(report: model.Report) -> list[tuple[model.ArmSummary, model.EquipmentUse]]:
    return [(arm, use) for arm in report.arms for use in arm.equipment]


def equipment_name(use: model.EquipmentUse) -> str:
    return f"{'skill' if use.kind == 'skill' else 'server'} {use.name}"


def runs_that_used(use: model.EquipmentUse) -> str:
    return f"{use.used:,}/{use.used + use.unused:,}" if use.share is not None else UNKNOWN


def behaviour_name(gap: model.BehaviourGap) -> str:
    return BEHAVIOURS.get(gap.name, gap.name).capitalize()


def runs_with_behaviour(share: model.BehaviourShare) -> str:
    return f"{share.shown:,}/{share.runs:,}" + (f", {share.left_out:,} left out" if share.left_out else "")


def tasks_with_behaviour(pair: model.BehaviourComparison, gap: model.BehaviourGap) -> str:
    return f"{gap.tasks:,}" + (f" of {pair.tasks:,}" if gap.tasks < pair.tasks else "")


def tested_comparisons(report: model.Report) -> list[model.Comparison]:
    return [comparison for comparison in report.comparisons if comparison.p_value is not None]


def progress(report: model.Report) -> str:
    """Say how far a partial sweep has got."""
    if report.total is None:
        return f"the sweep was interrupted after {plural(report.runs, 'run')}"
    return f"{report.runs:,} of {report.total:,} runs have a result"


def run_counts(report: model.Report) -> str:
    runs = plural(report.runs, "run")
    if report.partial and report.total is not None:
        runs = f"{report.runs:,} of {plural(report.total, 'run')}"
    saved = f", {report.early_stop.saved:,} saved" if report.early_stop and report.early_stop.saved else ""
    return f"{runs} on {plural(report.tasks, 'task')}, {report.unscored:,} unscored{saved}"


def bucket_verdict(bucket: model.Bucket) -> str:
    if bucket.winner is not None:
        return bucket.winner
    return "unmeasured" if bucket.verdict == "unmeasured" else f"none ({bucket.verdict.replace('_', ' ')})"
