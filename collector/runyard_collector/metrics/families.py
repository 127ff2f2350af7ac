"""Metric families from plain mappings, under Runyard's prefix."""

from collections.abc import Mapping

from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric

PREFIX = "runyard_"

Tallies = Mapping[tuple[str, ...], int]
Samples = Mapping[tuple[str, ...], float | None]
"""Values by their labels. An unknown value is None, and is left out."""


def gauge(name: str, meaning: str, value: float) -> Metric:
    return GaugeMetricFamily(PREFIX + name, meaning, value=float(value))


def gauges(name: str, meaning: str, labels: list[str], samples: Samples) -> Metric:
    return _filled(GaugeMetricFamily(PREFIX + name, meaning, labels=labels), samples)


def counters(name: str, meaning: str, labels: list[str], samples: Samples) -> Metric:
    """Give zeros too: `rate` misses the step by which a series first appears."""
    return _filled(CounterMetricFamily(PREFIX + name, meaning, labels=labels), samples)


def _filled(family: GaugeMetricFamily | CounterMetricFamily, samples: Samples) -> Metric:
    for labels, value in sorted(samples.items()):
        if value is not None:
            family.add_metric(labels, float(value))
    return family
