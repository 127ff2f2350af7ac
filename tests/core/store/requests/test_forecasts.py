import pytest

from runyard_core.results.usage import Usage


@pytest.mark.parametrize(("tpm", "at_first", "once_seen"), [(30_000, 1, 2), (300_000, 2, 24), (9000, 1, 1)])
def test_uncapped_requests_start_slowly_and_then_fill_the_window(rates, tpm, at_first, once_seen):
    rates.begin(tpm=tpm)
    first = rates.fill()
    assert len(first) == at_first
    for request in first:
        rates.answer(Usage(100, output=12_000), request)
    rates.age(122)
    assert len(rates.fill()) == once_seen


def test_a_short_first_reply_does_not_open_the_gates(rates):
    rates.begin(output_tpm=200_000)
    rates.ask()
    rates.answer(Usage(100, output=750), took_s=5)
    assert len(rates.fill()) == 22


def test_nothing_starts_slowly_without_a_token_rate(rates):
    rates.begin(rpm=20)
    assert len(rates.fill()) == 20


def test_a_forecast_never_exceeds_the_requests_cap(rates):
    rates.begin(output_tpm=10_000)
    rates.teach(Usage(100, output=5000))
    assert len(rates.fill(cap=1000)) == 10


def test_one_huge_reply_among_many_does_not_set_the_forecast(rates):
    rates.begin(output_tpm=10_000)
    for output in [*[1000] * 19, 10_000]:
        rates.teach(Usage(100, output=output))
    assert len(rates.fill()) == 10


def test_the_forecast_follows_the_latest_replies(rates):
    rates.begin(output_tpm=10_000)
    for output in [*[5000] * 8, *[1000] * 40]:
        rates.teach(Usage(100, output=output))
    assert len(rates.fill()) == 10


@pytest.mark.parametrize(("tokens", "fitting"), [(5000, 10), (2500, 20)])
def test_the_tokens_of_a_byte_are_learned(rates, tokens, fitting):
    rates.begin(input_tpm=100_000)
    rates.teach(Usage(tokens), prompt_bytes=10_000)
    assert len(rates.fill(prompt_bytes=20_000)) == fitting


@pytest.mark.parametrize(
    ("api", "is_first", "fitting"), [("anthropic", False, 25), ("anthropic", True, 1), ("openai", False, 1)]
)
def test_cached_input_is_not_reserved_where_it_does_not_count(rates, api, is_first, fitting):
    rates.begin(input_tpm=50_000)
    shape = {"prompt_bytes": 200_000, "api": api}
    rates.teach(Usage(cache_write=50_000), is_first=True, **shape)
    rates.teach(Usage(cache_read=48_000, cache_write=2000), **shape)
    assert len(rates.fill(is_first=is_first, **shape)) == fitting


@pytest.mark.parametrize(("api", "fitting"), [("openai", 3), ("anthropic", 30)])
def test_only_openai_counts_the_cap(rates, api, fitting):
    rates.begin(tpm=400_000)
    rates.teach(Usage(100, output=20), api=api)
    assert len(rates.fill(cap=128_000, api=api)) == fitting


def test_what_was_learned_at_one_address_does_not_hold_at_another(rates, yard):
    rates.begin(tpm=30_000, base_url="http://127.0.0.1:1")
    rates.teach(Usage(100, output=20))
    yard.subscribe(tpm=30_000, base_url="http://127.0.0.1:2")
    assert len(rates.fill()) == 1
