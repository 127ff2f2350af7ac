"""The composite score, after SynthOrg's inner-loop A/B. Arms are scored within one task and model."""

from collections import defaultdict
from collections.abc import Callable
from statistics import median

from runyard_collector.cells import Cell, count_false_successes, model_order
from runyard_collector.report import CellScore
from runyard_core.results import ResultRow

GATE = 0.6
WEIGHTS = {"correctness": 60, "pass_rate": 16, "rework": 4, "tokens": 10, "agent_seconds": 5, "turns": 5}
# Rewards are sums such as 0.2 + 0.4, whose floating-point error must not decide a gate or a tie.
DIGITS = 9

ByArm = dict[str, float]


def _tokens(row: ResultRow) -> int | None:
    if row.input_tokens is None or row.output_tokens is None:
        return None
    return row.input_tokens + row.output_tokens


_MEASURES: dict[str, Callable[[ResultRow], float | None]] = {
    "tokens": _tokens,
    "agent_seconds": lambda row: row.agent_seconds,
    "turns": lambda row: row.turns,
    "repeated_calls": lambda row: row.repeated_calls,
    "provider_retries": lambda row: row.provider_retries,
}


def score_cells(cells: list[Cell]) -> list[CellScore]:
    contests: dict[tuple[str, tuple[bool, str]], list[Cell]] = defaultdict(list)
    for cell in cells:
        contests[cell.task, model_order(cell.side.model)].append(cell)
    return [score for key in sorted(contests) for score in _score_contest(contests[key])]


def _score_contest(cells: list[Cell]) -> list[CellScore]:
    has_rewards = any(row.reward is not None for cell in cells for row in cell.scored)
    rivals = [cell for cell in cells if cell.scored and has_rewards]
    rewards = {cell.side.arm: [_reward(row) for row in cell.scored] for cell in rivals}
    correctness = {arm: round(median(values), DIGITS) for arm, values in rewards.items()}
    medians = _shared_medians(rivals)
    parts = {
        "correctness": correctness,
        "pass_rate": {cell.side.arm: cell.pass_rate for cell in rivals},
        **_thrift(medians),
    }
    scores = {arm: _weigh({name: part[arm] for name, part in parts.items()}) for arm in rewards}
    qualified = {arm: score for arm, score in scores.items() if correctness[arm] >= GATE}

    def entry(cell: Cell) -> CellScore:
        arm = cell.side.arm
        return CellScore(
            task=cell.task,
            bucket=cell.bucket,
            model=cell.side.model,
            arm=arm,
            score=scores.get(arm),
            disqualified=arm not in qualified if arm in scores else None,
            rank=1 + sum(other > scores[arm] for other in qualified.values()) if arm in qualified else None,
            scored=len(cell.scored),
            passes=cell.passes,
            false_successes=count_false_successes(cell.scored),
            median_reward=correctness.get(arm),
            lowest_reward=min(rewards.get(arm, []), default=None),
            dropped=[name for name in _MEASURES if name not in medians and arm in scores],
        )

    return [entry(cell) for cell in cells]


def _reward(row: ResultRow) -> float:
    # Leaving out a failure that has no reward would raise its arm's median.
    if row.reward is None:
        return float(row.outcome == "pass")
    return min(1.0, max(0.0, row.reward))


def _shared_medians(rivals: list[Cell]) -> dict[str, ByArm]:
    """The median of each measure that every arm reports."""
    shared = {}
    for name, read in _MEASURES.items():
        values = {c.side.arm: [v for row in c.scored if (v := read(row)) is not None] for c in rivals}
        if values and all(values.values()):
            shared[name] = {arm: max(0.0, median(known)) for arm, known in values.items()}
    return shared


def _thrift(medians: dict[str, ByArm]) -> dict[str, ByArm]:
    """How close each arm comes to the one that used least, from 0 to 1."""
    used = {name: amounts for name, amounts in medians.items() if name in WEIGHTS}
    if "repeated_calls" in medians:
        retries = medians.get("provider_retries", {})
        used["rework"] = {arm: n + retries.get(arm, 0) + 1 for arm, n in medians["repeated_calls"].items()}
    return {
        name: {arm: min(amounts.values()) / amount if amount > 0 else 1.0 for arm, amount in amounts.items()}
        for name, amounts in used.items()
    }


def _weigh(parts: dict[str, float]) -> float:
    """The remaining weights share those of dropped measures, so that every score is out of 100."""
    earned = sum(WEIGHTS[name] * value for name, value in parts.items())
    return round(100 * earned / sum(WEIGHTS[name] for name in parts), DIGITS)
