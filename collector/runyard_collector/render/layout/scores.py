"""Lays out the tables of composite scores, by bucket and by cell."""

from collections import Counter
from collections.abc import Iterator

from runyard_collector.render.layout.page import MAX_ROWS, SIDE, Column, Entry, Row, Table, Tone
from runyard_collector.report import formatting as show
from runyard_collector.report.model import Bucket, Caveat, CellScore, Report
from runyard_collector.report.recommendation import recommendation

_COLLAPSE_ABOVE_CELLS = 12
_CAVEAT_TEXTS: dict[Caveat, str] = {
    "cheap_failure": "Efficiency is measured against a disqualified arm, which may have quit early",
    "hidden_zero": "A run got no reward, which the median does not show",
    "false_success": "The score includes a run that falsely claimed success",
}


def buckets(report: Report) -> Table:
    arms = sorted({arm for bucket in report.buckets for arm in bucket.scores})
    rows: list[Row] = []
    for bucket in report.buckets:
        favoured = Entry(show.bucket_verdict(bucket), "good" if bucket.winner else "quiet")
        scores: Row = {Column(arm): _bucket_score(bucket, arm) for arm in arms}
        rows.append({Column("Bucket"): bucket.bucket, Column("Favoured"): favoured, **scores})
    description = (
        "An arm's mean composite score on the tasks of each difficulty, with its lowest and highest. One "
        "disqualified cell disqualifies it for the bucket. These scores are not tested for significance."
    )
    return Table("Composite score", description, rows, lead=recommendation(report))


def _bucket_score(bucket: Bucket, arm: str) -> Entry:
    spread = bucket.spreads.get(arm)
    if spread is None:
        return Entry("unmeasured", "quiet")
    text = show.number(bucket.scores[arm], 1)
    if spread.low != spread.high:
        text += f" ({spread.low:.0f} to {spread.high:.0f})"
    if disqualified := bucket.disqualified_cells.get(arm):
        text += f", disqualified in {show.plural(disqualified, 'cell')}"
    if arm in bucket.incomplete:
        text += ", incomplete"
    tone: Tone = "strong" if arm == bucket.winner else ""
    return Entry(text, "quiet" if arm in bucket.disqualified else tone)


def scoreboard(report: Report) -> Table:
    cells = report.scoreboard if any(cell.score is not None for cell in report.scoreboard) else []
    weights = ", ".join(f"{name} {weight:g}" for name, weight in report.scoring.weights)
    rows = [_scoreboard_row(cell) for cell in cells[:MAX_ROWS]]
    return Table(
        "Scoreboard",
        f"The composite score, out of 100, ranks the arms of one task and model. Weights: {weights}. "
        f"A median reward below {report.scoring.gate:g} disqualifies. "
        "Measures are medians, with their lowest and highest.",
        rows,
        omitted_rows=len(cells) - len(rows),
        collapsed=len(cells) > _COLLAPSE_ABOVE_CELLS,
        lead="" if report.buckets else recommendation(report),
        remarks=list(_caveat_remarks(cells)),
    )


def _scoreboard_row(cell: CellScore) -> Row:
    rank = "unmeasured" if cell.rank is None else str(cell.rank)
    return {
        Column("Task"): cell.task,
        SIDE: show.side(cell),
        "Score": Entry(show.number(cell.score, 1), "strong"),
        "Rank": Entry("disqualified", "warn") if cell.disqualified else rank,
        "Passed": f"{cell.passes}/{cell.scored}",
        "False successes": show.number(cell.false_successes),
        "Reward": _spread(cell, "reward", digits=2),
        "Tokens": _spread(cell, "tokens"),
        "Seconds": _spread(cell, "agent_seconds"),
        "Turns": _spread(cell, "turns"),
        Column("Caveats"): Entry(", ".join(caveat.replace("_", " ") for caveat in cell.caveats), "quiet"),
    }


def _spread(cell: CellScore, measure: str, digits: int = 0) -> Entry:
    if (spread := cell.spreads.get(measure)) is None:
        return Entry(show.UNKNOWN, "quiet")
    low, median, high = (show.number(value, digits) for value in (spread.low, spread.median, spread.high))
    if measure in cell.dropped:
        return Entry(median, "quiet", annotation="dropped")
    return Entry(median, annotation=f"{low} to {high}" if low != high else "")


def _caveat_remarks(cells: list[CellScore]) -> Iterator[str]:
    ranked = sum(cell.rank is not None for cell in cells)
    caveats = Counter(caveat for cell in cells for caveat in cell.caveats)
    for caveat, text in _CAVEAT_TEXTS.items():
        if caveats[caveat]:
            share = f"{caveats[caveat]:,} of {show.plural(ranked, 'ranked cell')}"
            yield f"{text} in {share} ({caveat.replace('_', ' ')})."
    if dropped := Counter(measure for cell in cells for measure in cell.dropped):
        yield f"Cells scored without a measure that an arm does not report: {show.counts(dropped)}."
