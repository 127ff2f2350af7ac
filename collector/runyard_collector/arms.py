"""The summary of one arm with one model."""

from collections import Counter
from collections.abc import Callable, Iterable
from math import fsum
from statistics import fmean, mean

from runyard_collector.cells import Cell, count_false_successes
from runyard_collector.inference import rate_interval
from runyard_collector.pass_at_k import usual_pass_at_k
from runyard_collector.report import ArmSummary, Side
from runyard_core.results import ResultRow

SCRIPTED_FLAG = "scripted"
DIAGNOSTIC_FLAG = "diagnostic_feedback"


def summarise_arm(side: Side, cells: list[Cell], *, diagnostic_feedback: bool) -> ArmSummary:
    scored = [row for cell in cells for row in cell.scored]
    unscored = [row for cell in cells for row in cell.unscored]
    rows = scored + unscored
    passes = sum(cell.passes for cell in cells)
    rates = [cell.pass_rate for cell in cells if cell.scored]
    interval = rate_interval(rates) if rates else None
    continued = any(row.first_outcome for row in rows)
    phased = any(row.phases is not None for row in rows)
    return ArmSummary(
        arm=side.arm,
        model=side.model,
        runs=len(rows),
        passes=passes,
        failures=len(scored) - passes,
        unscored=len(unscored),
        unscored_by_cause=_tally(map(_cause, unscored)),
        tasks=len(rates),
        pass_rate=fmean(rates) if rates else None,
        ci_low=interval.low if interval else None,
        ci_high=interval.high if interval else None,
        pass_rate_with_grader_errors=_rate_with_grader_errors(cells),
        first_try_pass_rate=_mean_over_tasks(cells, _passed_first_try) if continued else None,
        pass_at_k=usual_pass_at_k(cells),
        mean_phases=_mean_over_tasks(cells, _phases) if phased else None,
        diagnostic_feedback=diagnostic_feedback,
        false_successes=count_false_successes(scored),
        mean_reward=_mean_reward(cells),
        input_tokens=_tokens(row.input_tokens for row in scored),
        output_tokens=_tokens(row.output_tokens for row in scored),
        cost_usd=_dollars(row.cost_usd for row in scored),
        spent_tokens=_tokens(row.spent_tokens for row in rows),
        spent_usd=_dollars(row.spent_usd for row in rows),
        unreported=_unreported(scored, rows),
        stop_reasons=_tally(row.stop_reason for row in scored if row.stop_reason),
        flags=_tally(flag for row in rows for flag in set(row.flags) - {SCRIPTED_FLAG}),
    )


def _cause(row: ResultRow) -> str:
    return row.error.kind if row.error else "unknown"


def _rate_with_grader_errors(cells: list[Cell]) -> float | None:
    rates = [
        cell.passes / counted
        for cell in cells
        if (counted := len(cell.scored) + sum(_cause(row) == "grader" for row in cell.unscored))
    ]
    return fmean(rates) if rates else None


def _passed_first_try(row: ResultRow) -> bool:
    return (row.first_outcome or row.outcome) == "pass"


def _phases(row: ResultRow) -> int:
    # A task can switch continuation on for itself, so an arm may have runs with it and without.
    return 1 if row.phases is None else row.phases


def _mean_over_tasks(cells: list[Cell], measure: Callable[[ResultRow], float]) -> float | None:
    means = [fmean(map(measure, cell.scored)) for cell in cells if cell.scored]
    return fmean(means) if means else None


def _mean_reward(cells: list[Cell]) -> float | None:
    # A verifier may write any finite number, and `mean`, unlike `fmean`, cannot overflow.
    means = [
        mean(rewards)
        for cell in cells
        if (rewards := [row.reward for row in cell.scored if row.reward is not None])
    ]
    return mean(means) if means else None


def _tokens(values: Iterable[int | None]) -> int | None:
    known = [value for value in values if value is not None]
    return sum(known) if known else None


def _dollars(values: Iterable[float | None]) -> float | None:
    known = [value for value in values if value is not None]
    return fsum(known) if known else None


def _unreported(scored: list[ResultRow], rows: list[ResultRow]) -> dict[str, int]:
    sources = {
        "false_successes": ("false_success", scored),
        "mean_reward": ("reward", scored),
        "input_tokens": ("input_tokens", scored),
        "output_tokens": ("output_tokens", scored),
        "cost_usd": ("cost_usd", scored),
        "spent_tokens": ("spent_tokens", rows),
        "spent_usd": ("spent_usd", rows),
    }
    return {
        figure: missing
        for figure, (field, among) in sources.items()
        if 0 < (missing := sum(getattr(row, field) is None for row in among)) < len(among)
    }


def _tally(words: Iterable[str]) -> dict[str, int]:
    return dict(sorted(Counter(words).items()))
