import pytest

from runyard_collector.status import status_of
from runyard_core.results.usage import Usage
from runyard_core.spec.subscriptions import Rates
from runyard_core.store.requests import ReportedLimits


@pytest.mark.parametrize(
    ("stated", "fitting"),
    [({}, 2), ({"rpm": 6}, 5), ({"per_model": {"m": {"rpm": 6}}}, 5), ({"tpm": 10**9}, 2)],
)
def test_a_reported_limit_holds_for_its_model_unless_one_is_stated(rates, stated, fitting):
    rates.begin(**stated)
    rates.ask()
    rates.answer(Usage(100, output=20), reported=ReportedLimits(Rates(rpm=3)))
    assert len(rates.fill()) == fitting
    assert rates.reserve(model="other") == ("wait" if "rpm" in stated else "granted")


def test_a_request_larger_than_a_reported_limit_goes_alone(rates, store):
    rates.begin()
    rates.ask()
    rates.answer(Usage(100), reported=ReportedLimits(Rates(tpm=1000)))
    assert rates.reserve(5000, least=5000) == "wait"
    assert status_of(store, rates.sweep).reason.endswith("tpm 1000, as the provider reports")
    rates.age(62)
    assert rates.reserve(5000, least=5000, request=rates.last) == "granted"


@pytest.mark.parametrize(
    ("tpm", "ignores_cap", "fitting"), [(400_000, False, 2), (400_000, True, 30), (30_000, False, 30)]
)
def test_a_cap_counts_against_a_reported_limit_unless_the_provider_shows_otherwise(
    rates, tpm, ignores_cap, fitting
):
    rates.begin()
    rates.ask(cap=128_000)
    reported = ReportedLimits(Rates(tpm=tpm), ignores_cap)
    rates.answer(Usage(100, output=20), took_s=5, charged_cap=128_000, reported=reported)
    assert len(rates.fill(cap=128_000)) == fitting
