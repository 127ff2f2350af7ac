"""The shape of a comparison of two sweeps. Like `report`, it must stay free of NumPy and SciPy."""

from typing import Literal

from pydantic import BaseModel, Field

from runyard_collector.report import Check, Side


class Change(BaseModel):
    """One side, from sweep A to sweep B, on the tasks that both have scored."""

    a: Side
    b: Side
    tasks: int
    pass_rate_a: float | None = None
    pass_rate_b: float | None = None
    change: float | None = Field(default=None, description="B minus A.")
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = None
    detectable: float | None = None
    verdict: Literal["improved", "regressed", "undecided", "unmeasured", "not_comparable"]
    worse: list[str] = Field(default=[], description="Tasks with a lower pass rate in B, largest fall first.")
    better: list[str] = []
    cost_per_solved_usd_a: float | None = None
    cost_per_solved_usd_b: float | None = None


class Compared(BaseModel):
    """What a comparison says of each of its sweeps."""

    name: str | None
    sweep_id: str | None
    runs: int
    unscored: int
    partial: bool


class SweepComparison(BaseModel):
    """Whether sweep B does better or worse than sweep A."""

    format: Literal[1] = 1
    a: Compared
    b: Compared
    headline: str
    notes: list[str]
    checks: list[Check] = []
    changes: list[Change]
    changed_tasks: list[str] = Field(description="Left out, since their content differs between the two.")
