"""A container's health check: `health.py ROLE [PORT]` exits with 0, or says what is wrong."""

import socket
import sys
from contextlib import closing

import httpx

from runyard_core.errors import RunyardError
from runyard_core.resources import Deployment
from runyard_core.settings import Settings
from runyard_core.store import Store
from runyard_core.transport import detail_of, http_client

_OVERDUE_MS = 30_000


def _get(url: str, path: str, token: str | None = None) -> httpx.Response:
    with closing(http_client(url, token)) as http:
        response = http.get(path, timeout=10)
    if not response.is_success:
        raise RunyardError(detail_of(response))
    return response


def api(port: str = "8700") -> None:
    _get(f"http://127.0.0.1:{port}", "/readyz")


def collector(port: str = "9700") -> None:
    if "\nrunyard_redis_up 1" not in _get(f"http://127.0.0.1:{port}", "/metrics").text:
        raise RunyardError("the collector cannot reach Redis")


def scheduler() -> None:
    settings = Settings.from_environment()
    with Store(settings.redis_url or "", settings.namespace) as store:
        fleet = store.fleet(sweep="")
    if fleet.next_lapse_ms and fleet.next_lapse_ms + _OVERDUE_MS < fleet.now_ms:
        raise RunyardError("no scheduler reaps lapsed leases")


def worker() -> None:
    settings = Settings.from_environment()
    deployment = Deployment.model_validate_json(_get(settings.url, "/v1/deployment", settings.token).content)
    with Store(settings.redis_url or deployment.redis_url, deployment.namespace) as store:
        workers = store.fleet(sweep="").workers
    # Its `host` is the engine's name, which other containers share. Its id begins with this one's.
    here = [worker for worker in workers if worker.id.rpartition("-")[0] == socket.gethostname()]
    if not here:
        raise RunyardError("the worker is not connected")
    if all(worker.out_of_rotation for worker in here):
        raise RunyardError(f"the worker is out of rotation: {here[0].out_of_rotation}")


if __name__ == "__main__":
    try:
        globals()[sys.argv[1]](*sys.argv[2:])
    except (RunyardError, httpx.HTTPError) as error:
        sys.exit(str(error))
