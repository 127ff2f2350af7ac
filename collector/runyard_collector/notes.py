"""What a reader must know before trusting a report's figures."""

from collections import Counter
from collections.abc import Iterator

from runyard_collector.formatting import counts, plural, side
from runyard_collector.inference import fewest_decisive_tasks
from runyard_collector.report import Report

SCRIPTED = "The model was scripted: these figures exercise Runyard and say nothing about any real model."

_STEERED_FLAG = "steered"


def warnings(report: Report) -> list[str]:
    """The first notes, which every format sets apart above the figures."""
    found = [SCRIPTED] if report.provenance.scripted else []
    if diagnosed := sorted({arm.arm for arm in report.arms if arm.diagnostic_feedback}):
        found.append(
            f"Not comparable with arms that had no diagnostic feedback: {', '.join(diagnosed)}. "
            "The agent saw the output of the checks, which can raise final pass rates and composite scores."
        )
    return found


def write_notes(report: Report, changed_tasks: list[str]) -> Iterator[str]:
    """`changed_tasks` are the names under which the rows hold more than one digest."""
    yield from warnings(report)
    if report.partial:
        yield (
            f"This report is partial: {report.runs:,} of {report.total:,} runs have a result. "
            "Quick runs finish first, so the figures may move."
        )
    if steered := {side(arm): arm.flags[_STEERED_FLAG] for arm in report.arms if _STEERED_FLAG in arm.flags}:
        yield (
            f"An operator steered {plural(sum(steered.values()), 'run')} ({counts(steered)}). "
            "The figures include that help."
        )
    if changed_tasks:
        yield (
            f"The rows mix several versions of {plural(len(changed_tasks), 'task')}, "
            f"such as {changed_tasks[0]}, and treat each as one."
        )
    if report.unscored:
        causes = sum((Counter(arm.unscored_by_cause) for arm in report.arms), Counter[str]())
        yield f"Unscored, and left out of every rate: {plural(report.unscored, 'run')} ({counts(causes)})."
    if tested := [pair.tasks for pair in report.comparisons if pair.p_value is not None]:
        needed = fewest_decisive_tasks(len(tested))
        if max(tested) < needed:
            yield (
                f"With {plural(max(tested), 'shared task')} no difference can be significant: "
                f"that takes at least {needed} for {plural(len(tested), 'comparison')}. "
                "Add tasks; repetitions do not count as tasks."
            )
    if any(arm.unreported for arm in report.arms):
        yield "Some runs do not report every measure. A figure marked * covers only those that do."
