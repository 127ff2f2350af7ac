import pytest

from runyard_collector.status import status_of
from runyard_core.results.causes import Retry
from runyard_core.results.rows import RunError, Verdict
from runyard_core.results.usage import Usage
from runyard_core.spec.sweeps import Budget
from runyard_core.store.requests import Spend
from tests.rig.state import Requests


def test_a_lost_attempt_is_charged_for_its_open_request_and_the_total_covers_every_attempt(
    rates, store, yard
):
    rates.begin()
    rates.reserve(70)
    lost = rates.last
    store.attempts.requeue(rates.attempt, RunError(kind="worker_lost"), Retry())
    rates.settle(70, lost)
    second = yard.start()
    rates.reserve(50, attempt=second)
    rates.settle(30)
    store.attempts.finish(second, Verdict(outcome="pass"))
    record = store.results.get(second.sweep, second.key)
    assert (record.spent_tokens, [attempt.spent_tokens for attempt in record.history]) == (100, [70])
    assert status_of(store, rates.sweep).spent_tokens == 100


@pytest.mark.parametrize("budget", [{"max_tokens": 100}, {"max_cost_usd": 100e-9}])
def test_a_sweep_at_its_budget_pauses_until_it_is_topped_up(rates, store, yard, budget):
    rates.begin()
    store.sweeps.resume(rates.sweep, Budget(**budget))
    rates.reserve()
    rates.settle(100)
    status = status_of(store, rates.sweep)
    assert (rates.reserve(), status.state, yard.admit()) == ("budget", "paused", None)
    assert "budget" in status.reason
    store.sweeps.resume(rates.sweep, Budget(**{name: value * 2 for name, value in budget.items()}))
    assert rates.reserve() == "granted"


@pytest.mark.parametrize("budget", [{"max_tokens": 2500}, {"max_cost_usd": 2500e-9}])
def test_requests_in_flight_hold_the_budget_and_one_may_always_go(rates, store, budget):
    rates.begin()
    store.sweeps.resume(rates.sweep, Budget(**budget))
    first = rates.fill(cap=900)
    assert (len(first), "budget" in status_of(store, rates.sweep).reason) == (2, True)
    for request in first:
        rates.answer(Usage(100, output=900), request)
    (last,) = rates.fill(cap=900)
    rates.answer(Usage(100, output=900), last)
    assert (rates.ask(cap=900), status_of(store, rates.sweep).spent_tokens) == ("budget", 3000)


def test_a_huge_cap_does_not_hold_a_roomy_budget(rates):
    rates.begin({"budget": {"max_tokens": 100_000}})
    first = rates.fill(cap=128_000)
    for request in first:
        rates.answer(Usage(100, output=20), request)
    assert (len(first), len(rates.fill(cap=128_000))) == (6, 30)


@pytest.mark.parametrize("how", ["lost", "withdrawn"])
def test_a_request_that_will_never_settle_holds_no_budget(rates, store, yard, redis_server, how):
    rates.begin({"budget": {"max_tokens": 1000}})
    (request,) = rates.fill()
    if how == "lost":
        store.attempts.requeue(rates.attempt, RunError(kind="worker_lost"), Retry())
    else:
        Requests(store).withdraw(request)
    assert rates.ask(attempt=yard.start()) == "granted"
    rates.answer(Usage(10))
    assert redis_server.client.keys(f"{store.namespace}:*:holds") == []


def test_streams_share_what_is_left_of_the_budget(rates, store):
    rates.begin({"budget": {"max_tokens": 100_000}})
    one, other, *_ = rates.fill()
    Requests(store).report_progress(one, output=60_000, used=Spend(60_000))
    assert Requests(store).report_progress(other, output=5000, used=Spend(5000)).tokens == 40_000
