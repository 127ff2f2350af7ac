"""Wanted slots. Where no rate limits them, they are what the scheduler takes of a worker without bounds."""

import random

import pytest

from runyard_collector.metrics.demand import demand_metric
from runyard_collector.status import status_of
from runyard_core.results.causes import Retry
from runyard_core.results.rows import RunError, Verdict
from runyard_core.scheduling.demand import Backlog, wanted_slots
from runyard_core.scheduling.fleet import Fleet, LaneState, OpenSweep, SubscriptionState, WaitingAttempt
from runyard_core.spec.subscriptions import Subscription
from runyard_core.store.images import Pull
from runyard_core.tasks.model import Task
from runyard_scheduler.early_stop import EarlyStopper
from tests.deploy.stage import Stage
from tests.rig.state import COMMAND, images_of, plan_of, with_images
from tests.rig.waiting import until

PASS = Verdict(outcome="pass")
URL = "http://127.0.0.1:9/v1"
TWO_ARMS = {"a": COMMAND, "b": COMMAND | {"command": "false"}}


def subscribe(yard, name="s", **fields):
    yard.subscribe(name, base_url=URL, **fields)


def wanted(store):
    fleet = store.fleet()
    statuses = [status_of(store, sweep.id, fleet) for sweep in fleet.sweeps]
    return demand_metric(store, fleet, statuses).samples[0].value


def slots_taken(yard):
    yard.announce(slots=10**6, memory_mb=10**12)
    while yard.admit():
        pass
    return yard.store.fleet().workers[0].attempts


def more_wanted(limits, used=None, sessions=0, line=0, **state):
    """How many of a million runs the subscription would admit."""
    plan = plan_of([f"t{number}" for number in range(10)], pool=["s"], repetitions=10**5)
    line = [WaitingAttempt(run="r", fence=1, worker="w")] * line
    fleet = Fleet(
        now_ms=0,
        subscriptions={
            "s": SubscriptionState(
                config=Subscription(base_url=URL, **limits), sessions=sessions, line=line, **state
            )
        },
        sweeps=[OpenSweep(id="x", revision=1, paused=False, lanes={"0.0": LaneState(cursor=0)})],
    )
    return wanted_slots(fleet, {"x": Backlog(plan, plan.total)}, used or {})


@pytest.mark.parametrize(
    ("limits", "state", "more"),
    [
        ({}, {}, 10**6),
        ({"max_sessions": 4}, {}, 6),
        ({"max_sessions": 4}, {"sessions": 4, "line": 1}, 1),
        ({"max_sessions": 2}, {"sessions": 9}, 0),
        ({"max_sessions": 4, "rpm": 10**6}, {}, 6),
        ({"max_sessions": 400, "rpm": 20}, {"line": 5}, 15),
        ({"tpm": 30_000}, {}, 30),
        ({"tpm": 500}, {}, 1),
        ({"per_model": {"m": {"rpm": 7}, "other": {"rpm": 1}}}, {}, 7),
        ({"rpm": 100}, {"sessions": 4, "used": {("s", ""): {"rpm": 40}}}, 6),
        ({"rpm": 100}, {"sessions": 4, "used": {("s", ""): {"rpm": 100}}}, 0),
        ({"rpm": 100}, {"used": {("s", ""): {"rpm": 100}}}, 100),
        ({"rpm": 100, "tpm": 10**6}, {"sessions": 2, "used": {("s", ""): {"rpm": 2, "tpm": 500_000}}}, 2),
        ({}, {"sessions": 4, "held_by": "rpm 60, as the provider reports"}, 0),
    ],
)
def test_a_long_queue_wants_only_what_the_limits_could_serve(limits, state, more):
    assert more_wanted(limits, **state) == more


@pytest.mark.parametrize("seed", range(12))
def test_the_scheduler_takes_as_many_slots_as_were_wanted(yard, store, seed):
    rng = random.Random(seed)
    for name in "abc":
        subscribe(yard, name, max_sessions=rng.choice([None, 1, 3, 8]))
    pools = rng.choice([[["a"], ["b"], ["c"]], [["a", "b"], ["c"]]])
    sweeps = [
        yard.submit(
            rng.choice([list, with_images])("xyz"[: rng.randint(1, 3)]),
            rng.choice([None, TWO_ARMS]),
            rng.choice([None, *pools]),
            repetitions=rng.randint(1, 4),
        )
        for _ in range(3)
    ]
    yard.announce(memory_mb=10**12)
    for attempt in filter(None, [yard.start() for _ in range(rng.randint(0, 7))]):
        if (dice := rng.random()) < 0.3:
            store.attempts.finish(attempt, PASS)
        elif dice < 0.6:
            store.attempts.requeue(attempt, RunError(kind="provider"), Retry())
    if rng.random() < 0.3 and not status_of(store, sweeps[0]).is_over:
        store.sweeps.pause(sweeps[0])
    if rng.random() < 0.5:
        store.subscriptions.cool_down(rng.choice("abc"), 600, "quota", rng.choice(["", "m"]))
    assert wanted(store) == slots_taken(yard)


def test_without_a_worker_every_key_is_taken_to_be_held(yard, store):
    subscribe(yard, max_sessions=2, api_key_env="KEY")
    yard.submit(pool=["s"], repetitions=100)
    yard.submit(repetitions=10**6)
    assert wanted(store) == 3 + 10**6


def test_runs_that_the_workers_cannot_take_ask_for_no_more_like_them(yard, store):
    subscribe(yard)
    yard.submit(pool=["s"], repetitions=100)
    yard.submit([Task(name="large", cpus=64)], repetitions=100)
    yard.submit(repetitions=5)
    yard.announce(subscriptions=[], out_of_rotation="it is shutting down")
    assert wanted(store) == 5


def test_a_wide_pool_leaves_room_for_a_narrow_one(yard, store):
    for name in "ab":
        subscribe(yard, name, max_sessions=2)
    for pool in (["a", "b"], ["a"]):
        yard.submit(pool=pool, repetitions=3)
    assert wanted(store) == 6


def test_an_extra_model_needs_room_too(yard, store):
    subscribe(yard, "wide", max_sessions=20)
    subscribe(yard, "narrow", max_sessions=2)
    models = {name: {"model": name, "subscriptions": [name]} for name in ("wide", "narrow")}
    arm = COMMAND | {"models": ["wide"], "extra_models": ["narrow"]}
    yard.submit(arms={"arm": arm}, models=models, repetitions=50)
    assert wanted(store) == 3 == slots_taken(yard)


def test_a_cooldown_that_has_passed_wants_one_slot_for_its_probe(yard, store):
    subscribe(yard, max_sessions=4)
    yard.submit(pool=["s"], repetitions=9)
    store.subscriptions.cool_down("s", 0.001, "limit")
    assert until(lambda: wanted(store)) == 1 == slots_taken(yard) == wanted(store)


def test_a_spent_monthly_budget_wants_nothing(yard, store):
    subscribe(yard, monthly_budget={"usd_per_owner": 0})
    yard.submit(pool=["s"], repetitions=9)
    assert wanted(store) == 0


def test_runs_that_can_only_be_ended_want_a_first_worker(yard, store):
    subscribe(yard)
    yard.submit(pool=["s"], repetitions=9)
    store.subscriptions.disable("s", "no such model", "m")
    assert wanted(store) == 1


def test_requeued_runs_count_once_they_are_due_however_many_there_are(yard, store):
    yard.submit(repetitions=14)
    yard.announce(slots=14)
    for number, attempt in enumerate([yard.admit() for _ in range(14)]):
        store.attempts.requeue(attempt, RunError(kind="provider"), Retry(delay_s=600 * (number < 3)))
    assert wanted(store) == 11


def test_finished_runs_do_not_count_again_after_a_revision(yard, store):
    sweep = yard.submit(repetitions=3)
    yard.announce()
    for _ in range(2):
        store.attempts.finish(yard.start(), PASS)
    store.sweeps.revise(sweep, plan_of(repetitions=5), 1)
    assert wanted(store) == 3 == slots_taken(yard)


@pytest.mark.parametrize("make_tasks", [list, with_images])
def test_a_race_wants_no_slots_beyond_its_lookahead(yard, store, make_tasks):
    sweep = yard.submit(make_tasks("abcdefghijkl"), TWO_ARMS, early_stop={"goal": "best", "lookahead": 3})
    EarlyStopper(store).decide(store.fleet(), {sweep: store.sweeps.plan(sweep, 1)})
    assert 0 < wanted(store) == slots_taken(yard) < 24


def test_runs_that_need_a_cooling_registry_want_nothing(yard, store):
    yard.submit(with_images("ab"), repetitions=4)
    store.images.cool_down(Pull("id", "docker.io", images_of("a"), "h"), "slow down", 600)
    assert wanted(store) == 4


def test_what_sessions_have_used_is_read_from_the_limiter(store):
    stage = Stage(store)
    store.subscriptions.apply({"team": Subscription(base_url=URL, rpm=20)})
    attempt = stage.start(stage.submit(repetitions=100))
    for _ in range(5):
        stage.spend(attempt)
    assert wanted(store) == 4
