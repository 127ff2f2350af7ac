"""The collector as a role of `runyard serve`: it exports metrics."""

import threading
from collections.abc import Iterator

from prometheus_client import CollectorRegistry, start_http_server
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.registry import Collector

from runyard_collector.progress import status_of
from runyard_core.settings import Settings
from runyard_core.store import Store


class _Progress(Collector):
    def __init__(self, store: Store) -> None:
        self._store = store

    def collect(self) -> Iterator[Metric]:
        fleet = self._store.fleet()
        runs = GaugeMetricFamily("runyard_sweep_runs", "Runs of each open sweep.", labels=["sweep", "state"])
        for sweep in fleet.sweeps:
            counts = status_of(self._store, sweep.id, fleet).counts
            for state in ("queued", "running", "done"):
                runs.add_metric([sweep.id, state], getattr(counts, state))
        yield runs


class CollectorService:
    """Listens from the moment it is made, so that a port in use is an error at once (`OSError`)."""

    def __init__(self, store: Store, settings: Settings, host: str, port: int) -> None:
        registry = CollectorRegistry()
        registry.register(_Progress(store))
        self._server, _ = start_http_server(port, host, registry)

    def run(self, stop: threading.Event) -> None:
        stop.wait()
        self._server.shutdown()
        self._server.server_close()
