"""Checks a report against the conditions that CI sets. A condition that cannot be measured fails."""

from collections.abc import Collection, Iterator
from dataclasses import dataclass

from runyard_collector.report import formatting as show
from runyard_collector.report.model import ArmSummary, Change, Check, Comparison, Report, SweepComparison
from runyard_collector.report.scoring import DIGITS
from runyard_core.errors import BadInput, suggestion


@dataclass(frozen=True)
class Gate:
    min_pass_rate: float | None = None
    baseline: str | None = None
    """No arm may be significantly worse than this one, in the same sweep."""
    fail_on_regression: bool = False
    """No arm may be significantly worse than it was in sweep A."""
    arms: Collection[str] = ()
    """The arms to check. If empty, all are checked."""
    min_clean_pass_rate: float | None = None

    def on_report(self, report: Report) -> Report:
        if self.arms and not self._has_minimum and self.baseline is None:
            raise BadInput("an arm was chosen for no gate; add a minimum pass rate or a baseline")
        checks = [*self._check_pass_rates(report), *self._check_baseline(report)]
        return report.model_copy(update={"checks": checks})

    def on_comparison(self, comparison: SweepComparison, b: Report) -> SweepComparison:
        if self.arms and not self._has_minimum and not self.fail_on_regression:
            raise BadInput("an arm was chosen for no gate; add a minimum pass rate, or fail on a regression")
        checks = [*self._check_pass_rates(b), *self._check_regressions(comparison, b)]
        return comparison.model_copy(update={"checks": checks})

    @property
    def _has_minimum(self) -> bool:
        return self.min_pass_rate is not None or self.min_clean_pass_rate is not None

    def _gated_arms(self, report: Report) -> list[ArmSummary]:
        known = {arm.arm for arm in report.arms}
        for name in (*self.arms, self.baseline):
            if name is not None and name not in known:
                raise BadInput(f'the sweep has no result of an arm "{name}"; {suggestion(name, known)}')
        return [arm for arm in report.arms if not self.arms or arm.arm in self.arms]

    def _check_pass_rates(self, report: Report) -> Iterator[Check]:
        minimums = [("passes", self.min_pass_rate, False), ("cleanly passes", self.min_clean_pass_rate, True)]
        for verb, minimum, is_clean in minimums:
            if minimum is None:
                continue
            condition = f"{verb} at least {show.percent(minimum)}"
            if not (gated := self._gated_arms(report)):
                yield Check(name=f"every arm {condition}", passed=False, detail="unmeasured")
            for arm in gated:
                rate = arm.clean_pass_rate if is_clean else arm.pass_rate
                passed = rate is not None and round(rate, DIGITS) >= minimum
                measured = f"{show.percent(rate)} on {show.plural(arm.tasks, 'task')}"
                detail = "unmeasured" if rate is None else measured
                if is_clean and arm.unscanned_passes:
                    passed, detail = False, f"{show.plural(arm.unscanned_passes, 'passing run')} not scanned"
                yield Check(name=f"{show.side(arm)} {condition}", passed=passed, detail=detail)

    def _check_baseline(self, report: Report) -> Iterator[Check]:
        if self.baseline is None:
            return
        if report.early_stop and report.early_stop.goal:
            problem = "a sweep with early_stop.goal tests no gap, so it cannot be held to a baseline"
            raise BadInput(f"{problem}; remove the goal, or use a minimum pass rate")
        if not (gated := [arm.side for arm in self._gated_arms(report) if arm.arm != self.baseline]):
            yield Check(name=f"no arm is worse than {self.baseline}", passed=False, detail="no other arm")
        with_baseline = [pair for pair in report.comparisons if self.baseline in (pair.a.arm, pair.b.arm)]
        for side in gated:
            pairs = [pair for pair in with_baseline if side in (pair.a, pair.b)]
            if not pairs:
                name = f"{show.side(side)} is not worse than {self.baseline}"
                yield Check(name=name, passed=False, detail="they share no model")
            for pair in pairs:
                other, sign = (pair.b, 1) if pair.a == side else (pair.a, -1)
                name = f"{show.side(side)} is not worse than {show.side(other)}"
                passed = pair.p_value is not None and pair.better != other
                yield _tested_check(name, passed, sign * (pair.difference or 0), pair)

    def _check_regressions(self, comparison: SweepComparison, b: Report) -> Iterator[Check]:
        if not self.fail_on_regression:
            return
        changes = {change.b: change for change in comparison.changes}
        for arm in self._gated_arms(b):
            name = f"{show.side(arm)} has not regressed"
            if change := changes.get(arm.side):
                yield _tested_check(name, change.verdict in ("improved", "undecided"), change.change, change)
            elif self.arms:
                yield Check(name=name, passed=False, detail="it is not in A")


def _tested_check(name: str, passed: bool, difference: float | None, test: Comparison | Change) -> Check:
    if test.p_adjusted is None:
        detail = "not comparable" if test.tasks else "unmeasured: no task is scored in both"
    else:
        gap = f"{show.points(difference)} points on {show.plural(test.tasks, 'task')}"
        detail = f"{gap}, Holm p {show.p_value(test.p_adjusted)}"
        if passed and test.detectable is None:
            detail += "; with so few tasks, even a large drop would pass"
    return Check(name=name, passed=passed, detail=detail)
