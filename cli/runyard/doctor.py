"""`runyard doctor`. It checks a server if RUNYARD_URL or RUNYARD_TOKEN is set, and else `runyard run`."""

from collections.abc import Iterator
from contextlib import closing

from runyard.client import Client
from runyard.embedded.redis_server import open_store, redis_program
from runyard_core.errors import RunyardError
from runyard_core.resources import Finding
from runyard_core.settings import Settings
from runyard_worker.disk import short_of_disk
from runyard_worker.sandbox.choice import choose_backend


def examine() -> Iterator[Finding]:
    settings = Settings.from_environment()
    uses_server = bool(settings.model_fields_set & {"url", "token"})
    for finding in _this_host(settings, needs_redis=not uses_server):
        # Someone who only submits needs nothing of their own machine.
        yield (
            finding.model_copy(update={"level": "warning"})
            if uses_server and finding.level == "fault"
            else finding
        )
    if uses_server:
        try:
            with Client(patience_s=0) as client:
                findings = client.diagnosis()
            yield from [Finding(level="ok", subject="server", message=settings.url), *findings]
        except RunyardError as error:
            yield _fault("server", error)


def _this_host(settings: Settings, *, needs_redis: bool) -> Iterator[Finding]:
    kind = None
    try:
        with closing(choose_backend(settings, "trial")) as backend:
            kind = backend.kind
            yield Finding(
                level="ok",
                subject="sandbox",
                message=f"{kind}, {backend.cpus:g} CPUs, {backend.memory_mb} MB",
            )
            if shortage := short_of_disk(backend.folders, settings.min_free_disk_mb):
                yield _fault("disk", f"{shortage}; free some, or lower RUNYARD_MIN_FREE_DISK_MB")
    except RunyardError as error:
        yield _fault("sandbox", error)
    if needs_redis:
        yield _redis(settings, has_docker=kind == "docker")


def _redis(settings: Settings, *, has_docker: bool) -> Finding:
    if settings.redis_url:
        try:
            with open_store(settings.redis_url, settings.namespace) as store:
                warnings = store.durability_warnings()
        except RunyardError as error:
            return _fault("redis", error)
        return Finding(
            level="warning" if warnings else "ok",
            subject="redis",
            message="; ".join(warnings) or "it answers",
        )
    if source := redis_program() or (has_docker and f"{settings.redis_image}, through Docker"):
        return Finding(level="ok", subject="redis", message=source)
    return _fault("redis", "none found; install one: sudo apt install redis-server")


def _fault(subject: str, what: object) -> Finding:
    return Finding(level="fault", subject=subject, message=" ".join(str(what).split()))
