"""Renders what ends a run: the answer, one ranked table, and what to do next."""

from collections.abc import Iterator

from rich.console import RenderableType
from rich.table import Table
from rich.text import Text

from runyard_collector.render.terminal.details import detail_tables
from runyard_collector.render.terminal.parts import Row, gate_lines, paragraphs, sentence, table, text
from runyard_collector.report import formatting as show
from runyard_collector.report.findings import has_findings
from runyard_collector.report.model import Report
from runyard_collector.report.notes import too_few_tasks, unscored_notes, warnings

_GAP_WORTH_A_LINE = 0.2


def summary(report: Report, *, details: bool = False) -> RenderableType:
    """With `details`, the further tables come first, so that the answer still ends the output."""
    answer = report.answer
    return paragraphs(
        [sentence(f"{report.name or 'Sweep'}:", show.run_counts(report)), *_notes(report)],
        *([part] for part in (detail_tables(report) if details else ())),
        [sentence(f"{answer.headline}.", answer.detail)],
        [_ranking(report)] if report.arms else [],
        [*_widest_gap(report), *unscored_lines(report), *gate_lines(report.checks)],
        [sentence("Next:", answer.next_step)] if answer.next_step else [],
    )


def unscored_lines(report: Report, prefix: str = "") -> Iterator[Text]:
    for arm in report.arms:
        if arm.unscored:
            runs = f"{show.plural(arm.unscored, 'run')} of {show.side(arm)}"
            yield text(
                f"Unscored{prefix}, and not counted: {runs} ({show.counts(arm.unscored_by_cause)})", "yellow"
            )


def _widest_gap(report: Report) -> Iterator[Text]:
    """Name the behaviour in which the first two sides differ most, of those known on most of their tasks."""
    for pair in report.behaviours[:1]:
        gaps = [g for g in pair.behaviours if 2 * g.tasks > pair.tasks and abs(g.gap) >= _GAP_WORTH_A_LINE]
        if widest := max(gaps, key=lambda each: abs(each.gap), default=None):
            yield text(
                f"Where they disagree, {show.side(pair.a)} {show.behaviour_name(widest).lower()} in "
                f"{widest.a.shown:,} of {show.plural(widest.a.runs, 'run')} and {show.side(pair.b)} in "
                f"{widest.b.shown:,} of {widest.b.runs:,} (association, not cause)."
            )


def _notes(report: Report) -> Iterator[Text]:
    """Yield the notes, except those that the answer and the lines under the table repeat."""
    repeated = {*unscored_notes(report), *too_few_tasks([c.tasks for c in show.tested_comparisons(report)])}
    banners = warnings(report)
    for note in report.notes:
        if note not in repeated:
            yield text(note, "bold yellow" if note in banners else "yellow")


def _ranking(report: Report) -> Table:
    has_false_successes = any(arm.false_successes for arm in report.arms)
    has_units = any(arm.units for arm in report.arms)
    lacks_a_price = any(arm.input_tokens and arm.cost_usd is None for arm in report.arms)
    standings, rows = show.standings(report), []
    for arm in show.ranking(report):
        row: Row = {
            "Arm / model": show.arm_label(arm),
            "Passed": f"{arm.passes}/{arm.passes + arm.failures}",
            "Pass\nrate": text(show.percent(arm.pass_rate), "bold"),
            "95%\ninterval": show.rate_range(arm),
        }
        if has_units:
            row["Units\nresolved"] = show.units_resolved(arm)
        if has_findings(report.arms):
            row["Clean\npass rate"] = show.percent(arm.clean_pass_rate)
        if standings:
            row["Gap,\npoints"] = show.gap_to_leader(standings, arm)
        if has_false_successes:
            row["False\nsuccesses"] = show.figure(arm, "false_successes")
        if lacks_a_price:
            row["Input tokens\na run"] = show.number(show.per_run(arm, "input_tokens"))
        else:
            row["USD\na run"] = show.cost_per_run(arm)
        rows.append(row | {"USD\nin all": show.figure(arm, "cost_usd")})
    return table(rows)
