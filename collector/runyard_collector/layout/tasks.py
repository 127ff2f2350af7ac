"""The tables that have a row for each bucket, task or cell."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from runyard_collector import formatting as show
from runyard_collector.layout import plots
from runyard_collector.layout.arms import SIDE
from runyard_collector.layout.page import MOST_ROWS, Entry, Table, Tone, table, text
from runyard_collector.report import Bucket, Caveat, CellScore, Provenance, Report

_TASKS_AT_A_GLANCE = 12
_CELLS_AT_A_GLANCE = 12
_WEAKNESSES: dict[Caveat, str] = {
    "cheap_failure": "A disqualified arm, which may have quit early, sets the standard of efficiency",
    "hidden_zero": "The median hides a run with no reward",
    "false_success": "A false success stands behind the score",
}

_Pattern = tuple[float | None, ...]
"""A task's pass rate with each side, or None where it has no scored run."""


def buckets(report: Report) -> Table:
    arms = sorted({arm for bucket in report.buckets for arm in bucket.scores})
    found = table(
        "Recommendation",
        "An arm's mean composite score on the tasks of each difficulty, with its lowest and highest. One "
        "disqualified cell disqualifies it for the bucket. A win here is not a test of significance.",
        [text("Bucket"), text("Winner"), *map(text, arms)],
        (
            [
                bucket.bucket,
                Entry(show.bucket_verdict(bucket), "good" if bucket.winner else "quiet"),
                *(_bucket_score(bucket, arm) for arm in arms),
            ]
            for bucket in report.buckets
        ),
    )
    found.lead = show.recommendation(report)
    return found


def _bucket_score(bucket: Bucket, arm: str) -> Entry:
    spread = bucket.spreads.get(arm)
    if spread is None:
        return Entry("unmeasured", "quiet")
    span = f" ({spread.low:.0f} to {spread.high:.0f})" if spread.low != spread.high else ""
    lost = bucket.disqualified_cells.get(arm)
    marks = f", disqualified in {show.plural(lost, 'cell')}" if lost else ""
    marks += ", incomplete" * (arm in bucket.incomplete)
    tone: Tone = "strong" if arm == bucket.winner else ""
    return Entry(
        f"{show.number(bucket.scores[arm], 1)}{span}{marks}", "quiet" if arm in bucket.disqualified else tone
    )


def grid(report: Report) -> Table:
    sides = {(arm.arm, arm.model): column for column, arm in enumerate(report.arms)}
    cells: dict[str, list[CellScore | None]] = defaultdict(lambda: [None] * len(sides))
    for cell in report.scoreboard:
        cells[cell.task][sides[cell.arm, cell.model]] = cell
    rates = {
        task: tuple([cell.passes / cell.scored if cell and cell.scored else None for cell in its])
        for task, its in cells.items()
    }
    # Many tasks share one pattern of rates, so each pattern is judged once.
    patterns = Counter(rates.values())
    known = {pattern: [rate for rate in pattern if rate is not None] for pattern in patterns}
    gaps = {pattern: max(its, default=0) - min(its, default=0) for pattern, its in known.items()}
    widest_first = sorted(rates, key=lambda task: -gaps[rates[task]])
    found = table(
        "Tasks",
        "Passes of scored runs. The tasks on which the arms differ most come first.",
        [text("Task"), *map(show.side, report.arms)],
        ([task, *map(_passes, cells[task])] for task in widest_first[:MOST_ROWS]),
    )
    found.left_out, found.is_heat_map = len(rates) - len(found.rows), True
    if len(rates) > _TASKS_AT_A_GLANCE:
        differing = sum(count for pattern, count in patterns.items() if gaps[pattern])
        always, never = (
            sum(count for pattern, count in patterns.items() if set(known[pattern]) == {rate})
            for rate in (1, 0)
        )
        found.lead = (
            f"The arms differ on {differing:,} of {len(rates):,} tasks. "
            f"Every scored run passes on {always:,}, and none on {never:,}."
        )
        found.plot = _strips(report, rates)
        found.legend = {"passed": "Every run passed", "blank": "None did", "unscored": "No scored run"}
    return found


def _strips(report: Report, rates: dict[str, _Pattern]) -> plots.Strips:
    def hardness(pattern: _Pattern) -> tuple[float, list[float]]:
        return -sum(filter(None, pattern)), [1 if rate is None else -rate for rate in pattern]

    places = {pattern: place for place, pattern in enumerate(sorted(set(rates.values()), key=hardness))}
    tasks = sorted(rates, key=lambda task: places[rates[task]])
    columns = zip(report.arms, zip(*map(rates.__getitem__, tasks), strict=True), strict=True)
    return plots.Strips([(show.side(arm), plots.strip(tasks, column)) for arm, column in columns])


def _passes(cell: CellScore | None) -> Entry:
    if cell is None:
        return Entry("not run", "quiet")
    if not cell.scored:
        return Entry("unscored", "warn")
    return Entry(f"{cell.passes}/{cell.scored}", shade=round(cell.passes / cell.scored, 2))


def scoreboard(report: Report) -> Table:
    cells = report.scoreboard if any(cell.score is not None for cell in report.scoreboard) else []
    weights = ", ".join(f"{name} {weight:g}" for name, weight in report.scoring.weights)
    found = table(
        "Scoreboard",
        f"The composite score, out of 100, ranks the arms of one task and model. Weights: {weights}. "
        f"A median reward below {report.scoring.gate:g} disqualifies. "
        "Measures are medians, with their lowest and highest.",
        [
            text("Task"),
            SIDE,
            "Score",
            "Rank",
            "Passed",
            "False successes",
            "Reward",
            "Tokens",
            "Seconds",
            "Turns",
            text("Caveats"),
        ],
        (
            [
                cell.task,
                show.side(cell),
                Entry(show.number(cell.score, 1), "strong"),
                Entry(show.standing(cell), "warn" if cell.disqualified else ""),
                f"{cell.passes}/{cell.scored}",
                show.number(cell.false_successes),
                _spread(cell, "reward", 2),
                *(_spread(cell, measure, 0) for measure in ("tokens", "agent_seconds", "turns")),
                Entry(", ".join(caveat.replace("_", " ") for caveat in cell.caveats), "quiet"),
            ]
            for cell in cells[:MOST_ROWS]
        ),
    )
    found.left_out, found.folded = len(cells) - len(found.rows), len(cells) > _CELLS_AT_A_GLANCE
    found.lead = "" if report.buckets else show.recommendation(report)
    found.remarks = list(_weaknesses(cells))
    return found


def _spread(cell: CellScore, measure: str, digits: int) -> Entry:
    if (spread := cell.spreads.get(measure)) is None:
        return Entry(show.UNKNOWN, "quiet")
    low, median, high = (show.number(value, digits) for value in (spread.low, spread.median, spread.high))
    if measure in cell.dropped:
        return Entry(median, "quiet", aside="dropped")
    return Entry(median, aside=f"{low} to {high}" * (low != high))


def _weaknesses(cells: list[CellScore]) -> Iterator[str]:
    ranked = sum(cell.rank is not None for cell in cells)
    caveats = Counter(caveat for cell in cells for caveat in cell.caveats)
    for caveat, weakness in _WEAKNESSES.items():
        share = f"{caveats[caveat]:,} of {show.plural(ranked, 'ranked cell')}"
        yield f"{weakness} in {share} ({caveat.replace('_', ' ')})."
    if dropped := Counter(measure for cell in cells for measure in cell.dropped):
        yield f"Cells scored without a measure that an arm does not report: {show.counts(dropped)}."


def set_aside(report: Report) -> Table:
    rows = ([broken.task, " ".join(broken.reason.split())] for broken in report.set_aside)
    return table(
        "Set aside", "These tasks are broken, and were not run.", [text("Task"), text("Reason")], rows
    )


def origins(provenance: Provenance) -> Table:
    rows = ((item, Entry(value, "code")) for item, value in show.origins(provenance))
    return table("Provenance", "", [text("Item"), text("Value")], rows)


def digests(provenance: Provenance) -> Table:
    tasks = sorted({*provenance.tasks, *provenance.images})
    found = table(
        "Digests",
        "Of each task's content, and of the images that it ran in.",
        [text("Task"), text("Content"), text("Images")],
        (
            (
                task,
                Entry(provenance.tasks.get(task, show.UNKNOWN), "code"),
                Entry(", ".join(provenance.images.get(task, [show.UNKNOWN])), "code"),
            )
            for task in tasks[:MOST_ROWS]
        ),
    )
    found.left_out, found.folded = len(tasks) - len(found.rows), True
    return found
