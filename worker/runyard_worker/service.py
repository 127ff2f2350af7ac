"""What a worker gets from the API and gives to it. Hosts share no disk, so this is how files travel."""

import tarfile
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import httpx

from runyard_core.errors import BadInput, Unavailable
from runyard_core.resources import Deployment
from runyard_core.settings import Settings
from runyard_core.store.attempts import AttemptId
from runyard_core.tasks import bundle
from runyard_core.transport import detail_of, http_client


class Service:
    def __init__(self, settings: Settings) -> None:
        self._url = settings.url
        self._http = http_client(settings.url, settings.token)

    def deployment(self) -> Deployment:
        with self._request("GET", "/v1/deployment") as response:
            return Deployment.model_validate_json(response.read())

    def bundle(self, digest: str, into: Path) -> None:
        with tempfile.TemporaryFile() as file, self._request("GET", f"/v1/tasks/{digest}/bundle") as response:
            file.writelines(response.iter_bytes())
            file.seek(0)
            bundle.unpack(file, into)

    def upload(self, attempt: AttemptId, artifacts: Path) -> None:
        with tempfile.TemporaryFile() as file:
            with tarfile.open(fileobj=file, mode="w:gz", compresslevel=1) as archive:
                for path in sorted(artifacts.rglob("*")):
                    if path.is_file():
                        archive.add(path, path.relative_to(artifacts))
            file.seek(0)
            with self._request("PUT", f"/v1/runs/{attempt.run}/attempts/{attempt.fence}", content=file):
                pass

    def close(self) -> None:
        self._http.close()

    @contextmanager
    def _request(self, method: str, path: str, content: IO[bytes] | None = None) -> Iterator[httpx.Response]:
        try:
            with self._http.stream(method, path, content=content) as response:
                if response.is_server_error:
                    raise Unavailable(f"the API at {self._url} answered {response.status_code}")
                if not response.is_success:
                    response.read()
                    raise BadInput(f"the API at {self._url} refused {method} {path}: {detail_of(response)}")
                yield response
        except httpx.TransportError as error:
            raise Unavailable(
                f"the API at {self._url} does not answer ({error}); check RUNYARD_URL"
            ) from error
