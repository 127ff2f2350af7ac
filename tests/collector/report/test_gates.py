import pytest

from runyard_collector.report.build import build_report
from runyard_collector.report.gates import Gate
from runyard_core.errors import BadInput
from tests.collector.results import runs

ALL, NONE = "P " * 8, "F " * 8


def met(document):
    return [check.passed for check in document.checks]


def test_a_minimum_pass_rate_is_met_exactly_at_it_and_never_unmeasured():
    report = build_report(runs("PPPF PPPF") + runs("P F", arm="b") + runs("U", arm="c"))
    assert met(Gate(0.75).on_report(report)) == [True, False, False]
    assert met(Gate(0.75, arms=["a"]).on_report(report)) == [True]
    assert met(Gate(0).on_report(build_report([]))) == [False]
    assert report.checks == []


def test_a_baseline_fails_only_the_arms_that_are_significantly_worse():
    report = build_report(runs(NONE) + runs(ALL, arm="base") + runs("F " + "P " * 7, arm="c"))
    checks = Gate(baseline="base").on_report(report).checks
    assert [(check.passed, check.detail[:6]) for check in checks] == [(False, "-100.0"), (True, "-12.5 ")]


@pytest.mark.parametrize(
    ("gate", "advice"),
    [
        (Gate(0.5, arms=["tols"]), 'did you mean "tools"'),
        (Gate(baseline="x"), "choose from"),
        (Gate(arms=["tools"]), "no gate"),
    ],
)
def test_a_gate_that_cannot_apply_is_refused(gate, advice):
    with pytest.raises(BadInput, match=advice):
        gate.on_report(build_report(runs("P", arm="tools")))


@pytest.mark.parametrize(("tasks", "passed", "warns"), [(3, True, True), (8, False, False)])
def test_a_baseline_says_when_too_few_tasks_leave_it_unable_to_fail(tasks, passed, warns):
    report = build_report(runs("F " * tasks) + runs("P " * tasks, arm="base"))
    (check,) = Gate(baseline="base").on_report(report).checks
    assert (check.passed, "even a large drop would pass" in check.detail) == (passed, warns)
