import time

from runyard_core.store.requests import Request
from tests.rig.state import Requests
from tests.rig.waiting import until


def test_one_probe_ends_a_cooldown(rates, store):
    rates.begin()
    store.subscriptions.cool_down("s", 2, "limit")
    store.subscriptions.cool_down("s", 0.001, "a shorter one")
    time.sleep(0.01)
    assert rates.reserve() == "shut"
    assert until(lambda: (answer := rates.reserve()) != "shut" and answer) == "probe"
    probe = rates.last
    assert rates.reserve() == "wait"
    Requests(store).end_cooldown(probe)
    assert [rates.reserve(), rates.reserve()] == ["granted", "granted"]


def test_a_probe_that_gets_no_answer_makes_way_for_another(rates, store):
    rates.begin()
    store.subscriptions.cool_down("s", 0.001, "limit")
    time.sleep(0.01)
    assert rates.reserve() == "probe"
    rates.settle(0)
    assert rates.reserve() == "probe"


def test_a_cooldown_is_clamped_and_never_lifts_a_disabling(rates, store):
    rates.begin()
    store.subscriptions.cool_down("s", 10**9, "for ever")
    fleet = store.fleet()
    assert fleet.subscriptions["s"].gates[""].until_ms - fleet.now_ms <= 35 * 86400 * 1000
    store.subscriptions.disable("s", "no credit")
    store.subscriptions.cool_down("s", 1, "limit")
    assert store.fleet().subscriptions["s"].gates[""].reason == "no credit"


def test_repeated_429s_lower_the_pace_which_then_recovers(rates, store, redis_server):
    rates.begin()
    rates.reserve()
    Requests(store).throttle(rates.last, 0)
    assert [rates.reserve(), rates.reserve()] == ["granted", "granted"]
    for _ in range(8):
        Requests(store).throttle(rates.last, 0)
    assert [rates.reserve(), rates.reserve()] == ["granted", "wait"]
    redis_server.client.hincrby(f"{store.namespace}:subscription:s:pace:m", "slowed_ms", -600_000)
    assert [rates.reserve(), rates.reserve()] == ["granted", "granted"]


def test_errors_pause_a_model_only_once_several_runs_meet_them(rates, store, yard):
    rates.begin()
    for attempt in (rates.attempt, rates.attempt, rates.attempt, yard.start()):
        Requests(store).report_error(Request("r", attempt, "s", "m"), 60, throttles=False)
    assert rates.reserve() == "granted"
    Requests(store).report_error(Request("r", yard.start(), "s", "m"), 60, throttles=False)
    assert [rates.reserve(), rates.reserve(model="other")] == ["wait", "granted"]
