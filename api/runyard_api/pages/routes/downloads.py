"""Reports, rows and artifacts for a browser, whose cookie does not open the REST API."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Literal

from fastapi import APIRouter, Response

from runyard_api.bodies import download
from runyard_api.pages.access import SIGNED_IN
from runyard_api.pages.files import stored_files
from runyard_api.pages.rendering import guarded
from runyard_api.routes import results, runs
from runyard_api.services import Using

router = APIRouter(dependencies=SIGNED_IN)


@router.get("/sweeps/{id}/report")
def show_report(services: Using, id: str) -> Response:
    """Its styles are inline, so it gets an origin of its own and may run nothing."""
    return guarded(
        results.get_report(services, id, "html"), "style-src 'unsafe-inline'; img-src data:; sandbox"
    )


@router.get("/sweeps/{id}/report.{format}")
def download_report(services: Using, id: str, format: Literal["json", "md", "html", "csv"]) -> Response:
    return _saved_as(f"{id}-report.{format}", results.get_report(services, id, format))


@router.get("/sweeps/{id}/results.{format}")
def download_results(services: Using, id: str, format: Literal["jsonl", "csv"]) -> Response:
    rows = results.get_results(services, id, format=format)
    assert isinstance(rows, Response)
    return _saved_as(f"{id}-results.{format}", rows)


@router.get("/runs/{id}/artifacts.tar.gz")
def download_artifacts(services: Using, id: str, attempt: int | None = None) -> Response:
    return _saved_as(f"{id}.tar.gz", runs.get_artifacts(services, id, attempt))


@router.get("/runs/{id}/download")
def download_file(services: Using, id: str, file: str, attempt: int | None = None) -> Response:
    @contextmanager
    def content() -> Iterator[IO[bytes]]:
        with stored_files(services, id, attempt) as files, files.open(file) as found:
            yield found

    return _saved_as(file.rpartition("/")[2], download(content(), "application/octet-stream"))


def _saved_as(name: str, response: Response) -> Response:
    plain = re.sub(r"[^A-Za-z0-9._-]", "_", name)
    response.headers["content-disposition"] = f'attachment; filename="{plain}"'
    return guarded(response)
