import pytest

from runyard_collector.status import status_of
from runyard_core.results.causes import Retry
from runyard_core.results.rows import RunError
from runyard_core.results.usage import Usage
from runyard_core.store.requests import Spend
from tests.rig.state import Requests
from tests.rig.waiting import until


def test_a_request_counts_for_a_whole_minute_and_no_longer(rates):
    rates.begin(rpm=2)
    assert [rates.reserve() for _ in range(3)] == ["granted", "granted", "wait"]
    waiting = rates.last
    rates.age(59)
    assert rates.reserve(request=waiting) == "wait"
    rates.age(2.1)
    assert [rates.reserve(request=waiting), rates.reserve(), rates.reserve()] == [
        "granted",
        "granted",
        "wait",
    ]


@pytest.mark.parametrize("rate", ["tpm", "input_tpm", "output_tpm"])
def test_reserved_tokens_never_exceed_a_rate(rates, rate):
    rates.begin(**{rate: 100})
    assert [rates.reserve(most, rate=rate) for most in (60, 40, 1)] == ["granted", "granted", "wait"]


def test_settling_gives_back_what_was_not_used_and_takes_what_was(rates):
    rates.begin(tpm=100)
    rates.reserve(90)
    rates.settle(10)
    assert rates.reserve(90) == "granted"
    rates.settle(95)
    assert rates.reserve(1) == "wait"


def test_a_models_own_limit_binds_only_that_model_and_the_shared_one_binds_all(rates):
    rates.begin(rpm=3, per_model={"small": {"rpm": 1}})
    assert [rates.reserve(model=m) for m in ("small", "small", "m", "m", "m")] == [
        "granted",
        "wait",
        "granted",
        "granted",
        "wait",
    ]


def test_a_sweep_says_for_which_limit_it_waits(rates, store):
    rates.begin(rpm=1, max_sessions=1)
    assert status_of(store, rates.sweep).reason == 'waiting for subscription "s": max_sessions'
    assert [rates.reserve(), rates.reserve()] == ["granted", "wait"]
    assert status_of(store, rates.sweep).reason == 'waiting for subscription "s": rpm'


def test_a_new_limit_counts_the_minute_before_it(rates, yard):
    rates.begin()
    rates.reserve()
    yard.subscribe(rpm=1)
    assert rates.reserve() == "wait"


def test_a_repeated_call_reserves_and_charges_once(rates, store):
    rates.begin(rpm=1)
    assert [rates.reserve(5), rates.reserve(5, request=rates.last)] == ["granted", "granted"]
    rates.settle(7)
    rates.settle(7)
    assert status_of(store, rates.sweep).spent_tokens == 7


def test_small_requests_cannot_starve_a_large_one(rates):
    rates.begin(tpm=100)
    rates.reserve(50)
    first = rates.last
    assert rates.reserve(80, waited_s=1) == "wait"
    large = rates.last
    assert rates.reserve(30) == "wait"
    rates.settle(10, first)
    assert rates.reserve(80, request=large, waited_s=1) == "granted"


def test_only_a_request_that_could_never_fit_is_too_large(rates):
    rates.begin(tpm=100)
    assert [rates.reserve(500, least=101), rates.reserve(500, least=100)] == ["too_large", "granted"]


def test_an_attempt_without_its_permit_cannot_spend(rates, store):
    rates.begin()
    store.attempts.release_permit(rates.attempt)
    assert rates.reserve() == "lost"


def test_a_cancelled_attempts_open_request_is_given_time_to_close(rates, store, yard):
    rates.begin(max_sessions=1)
    rates.reserve()
    store.sweeps.close(rates.sweep, RunError(kind="cancelled"))
    yard.submit(pool=["s"])
    successor = yard.start()
    assert rates.reserve(attempt=successor) == "wait"
    until(lambda: rates.reserve(attempt=successor) == "granted")


def test_a_stream_that_outlives_the_window_counts_while_open_and_for_a_minute_more(rates):
    rates.begin(tpm=30_000)
    rates.teach(Usage(100, output=12_000))
    streams = rates.fill()
    rates.age(70)
    assert (len(streams), rates.fill()) == (2, [])
    for stream in streams:
        rates.answer(Usage(100, output=12_000), stream, took_s=70)
    rates.age(59)
    assert rates.fill() == []
    rates.age(3)
    assert len(rates.fill()) == 2


def test_a_long_replys_output_outstays_its_input(rates):
    rates.begin(input_tpm=100, output_tpm=100)
    rates.ask()
    rates.answer(Usage(100, output=100), took_s=30)
    rates.age(62)
    assert [rates.reserve(100, rate="input_tpm"), rates.reserve(1, rate="output_tpm")] == ["granted", "wait"]
    waiting = rates.last
    rates.age(30)
    assert rates.reserve(1, rate="output_tpm", request=waiting) == "granted"


def test_streams_that_all_take_70_s_follow_each_other_by_a_minute_unless_they_overrun(rates):
    rates.begin(tpm=125_000)
    rates.teach(Usage(100, output=12_000), took_s=70)
    assert len(rates.fill()) == 10
    rates.age(62)
    second = rates.fill()
    assert len(second) == 9
    for request in second:
        rates.settle(0, request)
    rates.age(10)
    assert rates.fill() == []


def test_the_reservation_of_a_dead_workers_stream_expires(rates, store, yard):
    rates.begin(tpm=30_000)
    rates.ask()
    store.attempts.requeue(rates.attempt, RunError(kind="worker_lost"), Retry())
    successor = yard.start()
    assert rates.fill(attempt=successor) == []
    rates.age(62)
    assert rates.ask(attempt=successor) == "granted"


def test_a_stream_that_outgrows_its_forecast_takes_more_of_the_window(rates, store):
    rates.begin(output_tpm=10_000)
    rates.teach(Usage(100, output=1000))
    rates.ask()
    Requests(store).report_progress(rates.last, output=7000, used=Spend(7100))
    assert len(rates.fill()) == 3
