"""LLM tokens and their price."""

from dataclasses import astuple, dataclass
from functools import cache
from importlib.metadata import version

from runyard_core.subscriptions import Subscription

NANOS_PER_DOLLAR = 10**9


@dataclass(frozen=True)
class Usage:
    """Disjoint counts, but for `cache_write_1h`: the dearer part of `cache_write`."""

    fresh: int = 0
    cache_read: int = 0
    cache_write: int = 0
    output: int = 0
    cache_write_1h: int = 0

    @property
    def input(self) -> int:
        return self.fresh + self.cache_read + self.cache_write

    @property
    def total(self) -> int:
        return self.input + self.output

    def __add__(self, other: "Usage") -> "Usage":
        return Usage(*(a + b for a, b in zip(astuple(self), astuple(other), strict=True)))


@cache
def prices_version() -> str:
    return f"genai-prices {version('genai-prices')}"


def cost_in_nanos(usage: Usage, model: str, subscription: Subscription) -> int | None:
    """Billionths of a dollar, so that sums are exact. None if the model has no known price."""
    if price := subscription.prices.get(model):
        per_million = (
            usage.fresh * price.input
            + usage.cache_read * (price.input if price.cache_read is None else price.cache_read)
            + usage.cache_write * (price.input if price.cache_write is None else price.cache_write)
            + usage.output * price.output
        )
        return round(per_million * NANOS_PER_DOLLAR / 10**6)

    import genai_prices  # Takes most of a second, and many sweeps never need it.

    counts = genai_prices.Usage(
        input_tokens=usage.input,
        cache_read_tokens=usage.cache_read,
        cache_write_tokens=usage.cache_write,
        cache_write_1h_tokens=usage.cache_write_1h or None,
        output_tokens=usage.output,
    )
    for url in (subscription.url, None):
        try:
            calculation = genai_prices.calc_price(counts, model, provider_api_url=url)
        except LookupError:
            continue
        return round(calculation.total_price * NANOS_PER_DOLLAR)
    return None


def is_priced(model: str, subscription: Subscription) -> bool:
    return cost_in_nanos(Usage(fresh=1), model, subscription) is not None


@cache
def context_window(model: str) -> int | None:
    import genai_prices

    try:
        return genai_prices.calc_price(genai_prices.Usage(input_tokens=1), model).model.context_window
    except LookupError:
        return None
