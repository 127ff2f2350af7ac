import pytest

from runyard_collector.reduction import build_report
from tests.collector.results import recorded_cells, recorded_rows, row

MEASURED = {
    "reward": 1,
    "bucket": "easy",
    "input_tokens": 90,
    "output_tokens": 10,
    "agent_seconds": 10,
    "turns": 4,
    "repeated_calls": 0,
    "provider_retries": 0,
}


def measured(arm, outcome="pass", **changes):
    return row(outcome, arm=arm, **MEASURED | changes)


def scoreboard(*rows):
    return build_report(rows).scoreboard


def test_scores_match_synthorgs_recording():
    cells = {(cell.task, cell.model, cell.arm): cell for cell in scoreboard(*recorded_rows())}
    assert len(cells) == 30
    for recorded in recorded_cells():
        cell = cells[recorded["task"], recorded["model"], recorded["arm"]]
        assert cell.score == pytest.approx(float(recorded["score"]), abs=0.07)
        assert cell.disqualified == (recorded["disqualified"] == "true")
    winners = [cell.arm for cell in cells.values() if cell.rank == 1]
    assert (len(winners), winners.count("react")) == (13, 11)


def test_bucket_verdicts_match_synthorgs_recording():
    buckets = build_report(recorded_rows()).buckets
    assert [(bucket.bucket, bucket.winner, bucket.verdict) for bucket in buckets] == [
        ("simple", "react", "won"),
        ("medium", "react", "won"),
        ("complex", None, "all_disqualified"),
        ("epic", None, "all_disqualified"),
    ]
    assert [bucket.scores["react"] for bucket in buckets[:2]] == pytest.approx([99.3, 97.0], abs=0.07)


def test_rewards_are_clamped():
    high, low = scoreboard(measured("a", reward=7), measured("b", "fail", reward=-3))
    assert (high.score, low.score, low.median_reward) == (100, 24, 0)


def test_the_gate_admits_exactly_its_threshold():
    at, under = scoreboard(measured("a", "fail", reward=1.4 - 0.8), measured("b", "fail", reward=0.59))
    assert (at.disqualified, at.rank, under.disqualified, under.rank) == (False, 1, True, None)


def test_a_measure_that_one_arm_lacks_is_dropped_for_all():
    a, b = scoreboard(measured("a", input_tokens=None), measured("b", input_tokens=10**6, turns=8))
    assert a.dropped == b.dropped == ["tokens"]
    assert (a.score, b.score) == pytest.approx((100, 100 * 87.5 / 90))


def test_provider_retries_are_rework_only_if_every_arm_reports_them():
    retried = measured("b", provider_retries=3)
    assert scoreboard(measured("a"), retried)[1].score == 97
    assert scoreboard(measured("a", provider_retries=None), retried)[1].score == 100


def test_an_arm_that_uses_nothing_takes_all_of_that_weight():
    assert [cell.score for cell in scoreboard(measured("a", turns=0), measured("b"))] == [100, 95]


def test_a_failure_without_a_reward_still_lowers_the_median():
    failures = [measured("a", "fail", repetition=n, reward=None) for n in (2, 3)]
    (cell,) = scoreboard(measured("a"), *failures)
    assert (cell.median_reward, cell.disqualified) == (0, True)


def test_what_a_median_hides_is_shown_beside_the_score():
    lie = measured("a", "fail", repetition=3, reward=0, stop_reason="completed")
    (cell,) = scoreboard(measured("a"), measured("a", repetition=2), lie)
    assert (cell.median_reward, cell.lowest_reward, cell.false_successes) == (1, 0, 1)


def test_a_cell_with_no_scored_run_has_no_score_and_takes_nothing_from_others():
    report = build_report([measured("a"), row("unscored", arm="b", bucket="easy")])
    assert [(cell.score, cell.dropped) for cell in report.scoreboard] == [(100, []), (None, [])]
    (bucket,) = report.buckets
    assert (bucket.scores, bucket.incomplete) == ({"a": 100, "b": None}, ["b"])


@pytest.mark.parametrize(
    ("rows", "verdict"),
    [([measured("a"), measured("b")], "tied"), ([row("unscored", bucket="easy")], "unmeasured")],
)
def test_a_bucket_may_have_no_winner(rows, verdict):
    (bucket,) = build_report(rows).buckets
    assert (bucket.winner, bucket.verdict) == (None, verdict)
