"""A typed client of the REST API. The command line uses nothing else to reach a server."""

import os
import secrets
import tarfile
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import IO, Any, Self, TypeVar
from urllib.parse import quote

import httpx
import tenacity
from pydantic import BaseModel, ValidationError

from runyard.sweep_file import load_extension, load_sweep, load_tasks
from runyard_collector.report import Format, Report
from runyard_collector.sweep_comparison import SweepComparison
from runyard_core.errors import BadInput, Conflict, NotFound, Problem, RunyardError, Unavailable
from runyard_core.fleet import WorkerState
from runyard_core.resources import (
    Decision,
    Digests,
    Finding,
    LiveLog,
    NewToken,
    Page,
    Preview,
    Role,
    RunDetail,
    RunUnderway,
    Steering,
    Submission,
    SubscriptionStatus,
    SweepStatus,
    TaskValidity,
    TokenHolder,
    UploadedTasks,
)
from runyard_core.results import ResultRow
from runyard_core.settings import Settings
from runyard_core.subscriptions import Subscription, Subscriptions
from runyard_core.sweeps import Budget, Extension, Regrade, Sweep
from runyard_core.tasks import bundle
from runyard_core.tasks.discovery import FoundTask
from runyard_core.tasks.model import StoredTask
from runyard_core.transport import detail_of, http_client

Model = TypeVar("Model", bound=BaseModel)
File = str | os.PathLike[str]

_UPLOAD_BATCH_BYTES = 64 << 20


class Client:
    """`url` and `token` default to RUNYARD_URL and RUNYARD_TOKEN.

    Methods raise `BadInput` for what the caller can mend, and `Unavailable` once the server has
    not answered for `patience_s`.
    """

    def __init__(self, url: str | None = None, token: str | None = None, *, patience_s: float = 3) -> None:
        settings = Settings.from_environment()
        self.url = url or settings.url
        self._http = http_client(self.url, token or settings.token)
        self._patience_s = patience_s

    # Sweeps

    def submit(self, sweep: Sweep | File, *, idempotency_key: str | None = None) -> Submission:
        """Given a sweep file, it first uploads the tasks that the server lacks."""
        headers = {"idempotency-key": idempotency_key or secrets.token_hex(16)}
        return self._send_sweep(Submission, "POST", "/sweeps", sweep, headers=headers)

    def preview(self, sweep: Sweep | File) -> Preview:
        return self._send_sweep(Preview, "POST", "/sweeps/preview", sweep)

    def revise(self, id: str, sweep: Sweep | File) -> Submission:
        """Replaces a sweep. Runs that are the same keep their results."""
        return self._send_sweep(Submission, "PUT", _sweep(id), sweep)

    def extend(self, id: str, extension: Extension | File) -> Submission:
        if isinstance(extension, Extension):
            return self._call(Submission, "POST", f"{_sweep(id)}/extend", extension)
        with load_extension(Path(extension)) as loaded:
            self.upload_missing(loaded.tasks)
            return self.extend(id, loaded.request)

    def regrade(self, id: str, tasks: Regrade | Sequence[File]) -> Submission:
        """Starts a new sweep that checks this one's saved work with mended tasks, such as `["tasks"]`."""
        if not isinstance(tasks, Regrade):
            with load_tasks([os.fspath(entry) for entry in tasks]) as loaded:
                self.upload_missing(loaded.tasks)
                tasks = Regrade(tasks=loaded.request.tasks)
        headers = {"idempotency-key": secrets.token_hex(16)}
        return self._call(Submission, "POST", f"{_sweep(id)}/regrade", tasks, headers=headers)

    def validation(self, id: str) -> list[TaskValidity]:
        """What a sweep's preflight, or its arms with `audit`, found of each task."""
        return list(self._pages(Page[TaskValidity], f"{_sweep(id)}/validation"))

    def status(self, id: str) -> SweepStatus:
        return self._call(SweepStatus, "GET", _sweep(id))

    def sweeps(self) -> Iterator[SweepStatus]:
        """Newest first."""
        return self._pages(Page[SweepStatus], "/sweeps")

    def watch(self, id: str, every_s: float = 0.25, patience_s: float = 600) -> Iterator[SweepStatus]:
        """Its status, again and again, until it is over. Outlasts a restart of the server."""
        status = self.status(id)
        while True:
            yield status
            if status.is_over:
                return
            time.sleep(every_s)
            status = _retrying(patience_s)(self.status, id)

    def wait(self, id: str) -> SweepStatus:
        return next(status for status in self.watch(id) if status.is_over)

    def pause(self, id: str) -> SweepStatus:
        return self._call(SweepStatus, "POST", f"{_sweep(id)}/pause")

    def resume(self, id: str, budget: Budget | None = None) -> SweepStatus:
        """A figure that `budget` states replaces the sweep's own."""
        return self._call(SweepStatus, "POST", f"{_sweep(id)}/resume", budget)

    def cancel(self, id: str) -> SweepStatus:
        return self._call(SweepStatus, "POST", f"{_sweep(id)}/cancel")

    def retry(self, id: str) -> SweepStatus:
        """Queues the unscored runs again."""
        return self._call(SweepStatus, "POST", f"{_sweep(id)}/retry")

    def delete(self, id: str) -> None:
        self._request("DELETE", _sweep(id))

    def export(self, id: str, file: File) -> None:
        """Writes the sweep, with its tasks, results and artifacts, to one archive."""
        partial = Path(f"{file}.partial")
        try:
            with partial.open("wb") as out:
                self._request("GET", f"{_sweep(id)}/export", into=out)
            partial.replace(file)
        finally:
            partial.unlink(missing_ok=True)

    def import_(self, file: File) -> SweepStatus:
        """Adds an exported sweep, under the id that it had."""
        with Path(file).open("rb") as content:
            return self._call(SweepStatus, "POST", "/sweeps/import", upload=content)

    # Results

    def results(self, id: str) -> Iterator[ResultRow]:
        return self._pages(Page[ResultRow], f"{_sweep(id)}/results")

    def report(self, id: str) -> Report:
        return self._call(Report, "GET", f"{_sweep(id)}/report")

    def rendered_report(self, id: str, format: Format) -> str:
        return self._request("GET", f"{_sweep(id)}/report", params={"format": format}).text

    def compare(self, a: str, b: str) -> SweepComparison:
        """How sweep `b` does against sweep `a`."""
        return self._call(SweepComparison, "GET", f"{_sweep(a)}/compare/{_part(b)}")

    def run(self, run_id: str) -> RunDetail:
        return self._call(RunDetail, "GET", f"/runs/{_part(run_id)}")

    def artifact(self, run_id: str, name: str, attempt: int | None = None) -> bytes:
        path = f"/runs/{_part(run_id)}/artifacts/{quote(name)}"
        return self._request("GET", path, params={"attempt": attempt} if attempt else None).content

    def save_artifacts(self, run_id: str, folder: File, attempt: int | None = None) -> None:
        with tempfile.TemporaryFile() as file:
            params = {"attempt": attempt} if attempt else None
            self._request("GET", f"/runs/{_part(run_id)}/artifacts", params=params, into=file)
            file.seek(0)
            Path(folder).mkdir(parents=True, exist_ok=True)
            bundle.unpack(file, Path(folder))

    # Sessions under way

    def runs(self, id: str) -> list[RunUnderway]:
        return list(self._pages(Page[RunUnderway], f"{_sweep(id)}/runs"))

    def steer(self, id: str, message: str) -> None:
        """`id` is a run's, or a sweep's."""
        path = f"/runs/{_part(id)}" if "." in id else _sweep(id)
        self._request("POST", f"{path}/steer", Steering.model_construct(message=message))

    def decide(self, run_id: str, *, approve: bool, reason: str = "", approval_id: str | None = None) -> None:
        decision = Decision.model_construct(approve=approve, reason=reason, id=approval_id)
        self._request("POST", f"/runs/{_part(run_id)}/approval", decision)

    def live_log(self, run_id: str, cursor: str = "0-0") -> LiveLog:
        return self._call(LiveLog, "GET", f"/runs/{_part(run_id)}/log", params={"cursor": cursor})

    # Tasks

    def upload(self, file: File) -> list[StoredTask]:
        """A tar of tasks, plain or gzipped, or a HumanEval file."""
        with Path(file).open("rb") as content:
            return self._call(UploadedTasks, "POST", "/tasks", upload=content).tasks

    def upload_missing(self, tasks: list[FoundTask]) -> None:
        by_digest = {found.digest: found for found in tasks}
        missing = self._call(Digests, "POST", "/tasks/missing", Digests(digests=list(by_digest))).digests
        while missing:
            with tempfile.TemporaryFile() as file:
                with tarfile.open(fileobj=file, mode="w:gz", compresslevel=3) as archive:
                    while missing and file.tell() < _UPLOAD_BATCH_BYTES:
                        found = by_digest[missing.pop()]
                        name = found.folder.resolve().name.lstrip(".") or "task"
                        bundle.pack(found.folder, archive, under=f"{len(missing)}/{name}")
                self._request("POST", "/tasks", upload=file)

    # The fleet

    def subscriptions(self) -> list[SubscriptionStatus]:
        return list(self._pages(Page[SubscriptionStatus], "/subscriptions"))

    def apply_subscriptions(self, subscriptions: Mapping[str, Subscription]) -> None:
        """Adds or replaces these, and leaves the others."""
        self._request("PUT", "/subscriptions", Subscriptions(subscriptions=dict(subscriptions)))

    def enable_subscription(self, name: str) -> SubscriptionStatus:
        return self._call(SubscriptionStatus, "POST", f"/subscriptions/{_part(name)}/enable")

    def disable_subscription(self, name: str) -> SubscriptionStatus:
        return self._call(SubscriptionStatus, "POST", f"/subscriptions/{_part(name)}/disable")

    def remove_subscription(self, name: str) -> None:
        self._request("DELETE", f"/subscriptions/{_part(name)}")

    def workers(self) -> list[WorkerState]:
        return list(self._pages(Page[WorkerState], "/workers"))

    def diagnosis(self) -> list[Finding]:
        return list(self._pages(Page[Finding], "/diagnosis"))

    def tokens(self) -> list[TokenHolder]:
        return list(self._pages(Page[TokenHolder], "/tokens"))

    def create_token(self, name: str, role: Role) -> NewToken:
        return self._call(NewToken, "POST", "/tokens", TokenHolder.model_construct(name=name, role=role))

    def revoke_token(self, name: str) -> None:
        self._request("DELETE", f"/tokens/{_part(name)}")

    def close(self) -> None:
        self._http.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _send_sweep(
        self, answer: type[Model], method: str, path: str, sweep: Sweep | File, **options: Any
    ) -> Model:
        if isinstance(sweep, Sweep):
            return self._call(answer, method, path, sweep, **options)
        with load_sweep(Path(sweep)) as loaded:
            self.upload_missing(loaded.tasks)
            return self._call(answer, method, path, loaded.request, **options)

    def _pages(self, page_type: type[Page[Model]], path: str) -> Iterator[Model]:
        page = self._call(page_type, "GET", path)
        yield from page.items
        while page.next_cursor:
            page = self._call(page_type, "GET", path, params={"cursor": page.next_cursor})
            yield from page.items

    def _call(
        self, answer: type[Model], method: str, path: str, body: BaseModel | None = None, **options: Any
    ) -> Model:
        response = self._request(method, path, body, **options)
        try:
            return answer.model_validate_json(response.content, extra="ignore")
        except ValidationError as error:
            raise RunyardError(
                f"{self.url} did not answer as a Runyard server does; check RUNYARD_URL"
            ) from error

    def _request(
        self,
        method: str,
        path: str,
        body: BaseModel | None = None,
        *,
        upload: IO[bytes] | None = None,
        into: IO[bytes] | None = None,
        **options: Any,
    ) -> httpx.Response:
        if body is not None:
            options["json"] = body.model_dump(mode="json", exclude_defaults=True)

        def once() -> httpx.Response:
            for file in filter(None, (upload, into)):
                file.seek(0)
            try:
                with self._http.stream(method, f"/v1{path}", content=upload, **options) as response:
                    if into and response.is_success:
                        into.truncate()
                        into.writelines(response.iter_bytes())
                    else:
                        response.read()
            except httpx.TransportError as error:
                remedy = "start one with `runyard serve`, or set RUNYARD_URL"
                raise Unavailable(f"no Runyard server answers at {self.url} ({error}); {remedy}") from error
            if not response.is_success:
                raise _error_of(response)
            return response

        return _retrying(self._patience_s)(once)


def _retrying(patience_s: float) -> tenacity.Retrying:
    return tenacity.Retrying(
        retry=tenacity.retry_if_exception_type(Unavailable),
        wait=tenacity.wait_random_exponential(multiplier=0.1, max=2),
        stop=tenacity.stop_before_delay(patience_s),
        reraise=True,
    )


def _error_of(response: httpx.Response) -> RunyardError:
    detail = detail_of(response)
    if response.status_code in (502, 503, 504):
        return Unavailable(detail)
    if not response.is_client_error:
        return RunyardError(detail)
    is_ours = response.headers.get("content-type") == "application/problem+json"
    faults = response.json()["errors"] if is_ours else []
    problems = [Problem(fault["message"], tuple(fault["location"]), fault["source"]) for fault in faults]
    return {404: NotFound, 409: Conflict}.get(response.status_code, BadInput)(*problems or [Problem(detail)])


def _sweep(id: str) -> str:
    return f"/sweeps/{_part(id)}"


def _part(name: str) -> str:
    if not name.strip(". "):
        raise BadInput(f"{name!r} is not a name or id")
    return quote(name, safe="", errors="replace")
