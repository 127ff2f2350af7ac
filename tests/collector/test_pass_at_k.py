from itertools import combinations

import pytest

from runyard_collector.cells import group_cells
from runyard_collector.pass_at_k import pass_at_k
from runyard_collector.reduction import build_report
from tests.collector.results import runs


def test_fewer_runs_than_k_give_null_with_a_reason():
    found = pass_at_k(group_cells(runs("FF")), 3)
    assert (found.rate, found.reason) == (None, "fewer than 3 scored runs on 1 task")


@pytest.mark.parametrize("word", ["PFFF", "FFFFF", "PPFFFF", "PPPF"])
@pytest.mark.parametrize("k", [2, 3])
def test_it_is_the_share_of_draws_that_hold_a_pass(word, k):
    draws = list(combinations(word, k))
    assert pass_at_k(group_cells(runs(word)), k).rate == pytest.approx(
        sum("P" in d for d in draws) / len(draws)
    )


def test_unscored_runs_are_left_out_of_it_and_counted():
    (arm,) = build_report(runs("PFFFU")).arms
    assert ([(item.k, item.rate) for item in arm.pass_at_k], arm.unscored) == (
        [(2, 0.5), (3, 0.75), (5, None)],
        1,
    )
