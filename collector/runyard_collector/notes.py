"""What a reader must know before trusting a report's figures."""

from collections import Counter
from collections.abc import Iterator

from runyard_collector.formatting import counts, plural
from runyard_collector.inference import fewest_decisive_tasks
from runyard_collector.report import Report

SCRIPTED = "The model was scripted: these figures exercise Runyard and say nothing about any real model."


def write_notes(report: Report, changed_tasks: list[str]) -> Iterator[str]:
    """`changed_tasks` are the names under which the rows hold more than one digest."""
    if report.provenance.scripted:
        yield SCRIPTED
    if report.partial:
        yield (
            f"This report is partial: {report.runs:,} of {report.total:,} runs have a result. "
            "Quick runs finish first, so the figures may move."
        )
    if changed_tasks:
        yield (
            f"The rows mix several versions of {plural(len(changed_tasks), 'task')}, "
            f"such as {changed_tasks[0]}, and treat each as one."
        )
    if report.unscored:
        causes = sum((Counter(arm.unscored_by_cause) for arm in report.arms), Counter[str]())
        yield f"Unscored, and left out of every rate: {plural(report.unscored, 'run')} ({counts(causes)})."
    if tested := [comparison.tasks for comparison in report.comparisons if comparison.tasks]:
        needed = fewest_decisive_tasks(len(tested))
        if max(tested) < needed:
            yield (
                f"With {plural(max(tested), 'shared task')} no difference can be significant: "
                f"that takes at least {needed} for {plural(len(tested), 'comparison')}. "
                "Add tasks; repetitions do not count as tasks."
            )
    if any(arm.unreported for arm in report.arms):
        yield "Some runs do not report every measure. A figure marked * covers only those that do."
