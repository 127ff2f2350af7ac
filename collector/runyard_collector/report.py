"""The shape of `report.json`. Rates run from 0 to 1, intervals are 95%, and null means unknown.

The typed client imports this module, so it must stay free of NumPy and SciPy.
"""

from typing import Literal

from pydantic import BaseModel, Field


class Provenance(BaseModel):
    """What produced the rows."""

    runyard_version: str | None = None
    sweep_id: str | None = None
    sweep_digest: str | None = None
    tasks: dict[str, str] = Field(default={}, description="The digest of each task, by name.")
    prices_version: str | None = None
    scripted: bool = Field(default=False, description="Some replies came from a script instead of a model.")


class Side(BaseModel, frozen=True):
    """An arm with one model, or with none."""

    arm: str
    model: str | None


class PassAtK(BaseModel):
    k: int
    rate: float | None
    reason: str | None = Field(default=None, description="Why the rate is null.")


class ArmSummary(BaseModel):
    """What one arm did with one model. Sums are over its scored runs, except for `spent_*`."""

    arm: str
    model: str | None
    runs: int = Field(description="Scored and unscored.")
    passes: int
    failures: int
    unscored: int
    unscored_by_cause: dict[str, int]
    tasks: int = Field(description="Tasks with a scored run: the sample size of the interval.")
    pass_rate: float | None = Field(description="The mean over tasks of each task's own pass rate.")
    ci_low: float | None
    ci_high: float | None
    pass_rate_with_grader_errors: float | None = Field(description="With `grader` errors as failures.")
    first_try_pass_rate: float | None = Field(
        default=None, description="As `pass_rate`, by each run's first phase. Null without continuation."
    )
    pass_at_k: list[PassAtK] = []
    mean_phases: float | None = None
    diagnostic_feedback: bool = Field(
        default=False, description="The agent was shown the output of the checks between phases."
    )
    false_successes: int | None
    mean_reward: float | None
    input_tokens: int | None
    output_tokens: int | None
    cost_usd: float | None
    spent_tokens: int | None
    spent_usd: float | None
    unreported: dict[str, int] = Field(
        description="For each figure that rests on some runs, how many lack it."
    )
    stop_reasons: dict[str, int]
    flags: dict[str, int]

    @property
    def side(self) -> Side:
        return Side(arm=self.arm, model=self.model)


class Comparison(BaseModel):
    """The pass rate of `a` minus that of `b`, on the tasks that both have scored."""

    a: Side
    b: Side
    tasks: int
    comparable: bool = Field(
        default=True, description="False if only one side had diagnostic feedback. It is then not tested."
    )
    difference: float | None = None
    ci_low: float | None = None
    ci_high: float | None = None
    p_value: float | None = None
    p_adjusted: float | None = Field(default=None, description="By Holm, over the report's comparisons.")
    test: Literal["mcnemar", "sign_flip", "sign_flip_normal"] | None = None
    better: Side | None = Field(default=None, description="Set when `p_adjusted` is at most 0.05.")


class CellScore(BaseModel):
    """A cell's composite score, from 0 to 100, with the facts that the score can hide."""

    task: str
    bucket: str | None
    model: str | None
    arm: str
    score: float | None
    disqualified: bool | None
    rank: int | None = Field(description="Among the arms of this task and model that cleared the gate.")
    scored: int
    passes: int
    false_successes: int | None
    median_reward: float | None
    lowest_reward: float | None
    dropped: list[str] = Field(description="Measures left out because an arm here does not report them.")


class Bucket(BaseModel):
    """The arms' mean scores on the tasks of one difficulty."""

    bucket: str
    winner: str | None
    verdict: Literal["won", "tied", "all_disqualified", "unmeasured"]
    scores: dict[str, float | None]
    disqualified: list[str]
    incomplete: list[str] = Field(description="Arms that lack a score for some of their cells here.")


class Report(BaseModel):
    """Which arm is better, how sure that is, and what it cost."""

    format: Literal[1] = 1
    name: str | None = None
    notes: list[str] = Field(description="What to know before trusting the figures, gravest first.")
    runs: int = Field(description="Runs that have a result.")
    total: int | None = Field(description="Runs in the sweep.")
    partial: bool
    unscored: int
    tasks: int
    arms: list[ArmSummary]
    comparisons: list[Comparison]
    scoreboard: list[CellScore]
    buckets: list[Bucket]
    provenance: Provenance
