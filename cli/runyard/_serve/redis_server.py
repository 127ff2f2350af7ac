"""Connects to Redis, or starts a private one from a program on PATH or else from the official image."""

import os
import secrets
import shutil
import signal
import subprocess
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from pathlib import Path

from runyard._runtime.addresses import authority, listen, listen_error
from runyard._serve.redis_log import mend_logs
from runyard._serve.state_folder import StateFolder
from runyard_core.errors import BadInput, RunyardError, Unavailable
from runyard_core.ids import short_digest
from runyard_core.settings import Settings
from runyard_core.store import Store
from runyard_core.store.archive import Archive
from runyard_core.store.errors import MissingRightError

LivenessCheck = Callable[[], bool]

# Runs a command until stdin closes, which happens however this process dies. It then signals its own
# process group, so that Redis shuts down cleanly.
_UNTIL_STDIN_CLOSES = 'exec 3<&0; { read -r _ <&3; kill 0; } >/dev/null 2>&1 & exec "$@" 3<&-'
# In a container Redis is process 1, which ignores signals until it has set its handlers.
_IN_CONTAINER = _UNTIL_STDIN_CLOSES.replace("kill 0", "while kill 1; do sleep 1; done")
_START_TIMEOUT_S = 300
_NO_REDIS = """no Redis: RUNYARD_REDIS_URL is not set, no redis-server or valkey-server is on PATH, and {}.
Install one: sudo apt install redis-server (Fedora: sudo dnf install valkey; macOS: brew install redis)"""


def redis_program() -> str | None:
    return shutil.which("redis-server") or shutil.which("valkey-server")


def docker_answers() -> bool:
    import docker

    with suppress(docker.errors.DockerException, OSError), closing(docker.from_env()) as client:
        return bool(client.ping())
    return False


def open_store(url: str, namespace: str, archive: Archive | None = None) -> Store:
    """`runyard serve` and `runyard run` start a Redis of their own, unless `RUNYARD_REDIS_URL` names one.

    It must be version 6.2 or newer, with `appendonly yes` and `maxmemory-policy noeviction`, and cannot be a
    cluster. Make a user, and name it as in `redis://runyard:PASSWORD@HOST:6379/0`:

    ```text
    ACL SETUSER runyard on >PASSWORD ~runyard* &runyard* +@all -@dangerous +info
    ACL SETUSER runyard +acl|setuser +acl|deluser +acl|users +bgrewriteaof
    ```

    - `~runyard*` and `&runyard*` are the keys and channels under `RUNYARD_NAMESPACE`. Each `runyard run` has
      a namespace that begins with `runyard-`.
    - `+@all -@dangerous` allows ordinary commands, scripts and transactions.
    - `+info` lets Runyard notice restarts and a lack of memory.
    - The second line is optional. It lets the API and the schedulers, which both need it, manage the workers'
      users. That also lets this user make any other. `+bgrewriteaof` is for [after a full
      disk](#after-a-full-disk).

    A process that lacks keys, channels, scripts or `+info` stops at its start, and names the right. Any user
    can open database 0, so give deployments that share a Redis different namespaces.
    """
    store = Store(url, namespace, archive)
    try:
        store.open()
        store.uptime_s()  # This needs +info, which -@dangerous takes away.
    except MissingRightError as error:
        store.close()
        rights = f"~{namespace}:* &{namespace}:* +@all -@dangerous +info"
        raise BadInput(f"{error}\nThe user in RUNYARD_REDIS_URL needs at least: {rights}") from None
    except Unavailable as error:
        store.close()
        raise BadInput(f"{error}\nStart that Redis, or correct RUNYARD_REDIS_URL.") from None
    return store


@contextmanager
def private_redis(folder: StateFolder, lock: int, settings: Settings, host: str, port: int) -> Iterator[str]:
    """Run a Redis on the folder's data, and yield its URL once it has loaded that data."""
    password = folder.read_or_create("redis-password", lambda: secrets.token_hex(24))
    data = folder.path / "redis"
    data.mkdir(exist_ok=True, mode=0o700)
    program = redis_program()
    if program:  # Docker makes this check itself.
        _require_free(host, port)
    mend_logs(data)
    config = {
        "bind": host if program else "0.0.0.0",
        "port": port,
        "requirepass": password,
        "appendonly": "yes",
        "appendfsync": "everysec",
        "maxmemory-policy": "noeviction",
        "save": '""',
        "logfile": "redis.log",
    }
    (data / "redis.conf").write_text("".join(f"{name} {value}\n" for name, value in config.items()))
    url = f"redis://:{password}@{authority(host, port)}/0"
    server = _as_process(program, folder, lock) if program else _as_container(folder, settings, host, port)
    with server as is_alive:
        deadline = time.monotonic() + _START_TIMEOUT_S
        while not _is_ready(url):
            if not is_alive() or time.monotonic() > deadline:
                raise RunyardError(f"Redis did not start on port {port}; {_last_words(data / 'redis.log')}")
            time.sleep(0.02)
        yield url


def _last_words(log_file: Path) -> str:
    lines = log_file.read_text(errors="replace").splitlines() if log_file.exists() else []
    return f"{log_file} ends with: {lines[-1]}" if lines else f"see {log_file}"


def _require_free(host: str, port: int) -> None:
    """A copy of a data folder has the original's port and password, and must not join its Redis."""
    try:
        listen(host, port).close()
    except OSError as error:
        raise listen_error(host, port, error, "--redis-port") from None


def _is_ready(url: str) -> bool:
    with Store(url) as store, suppress(Unavailable):
        store.counters()  # Unlike INFO, this fails while Redis is still loading.
        return True
    return False


@contextmanager
def _as_process(program: str, folder: StateFolder, lock: int) -> Iterator[LivenessCheck]:
    """Run Redis. It is restarted after a signal, but not after its own exit."""
    read_end, write_end = os.pipe()
    stopping = threading.Event()

    def supervise() -> None:
        status = -signal.SIGKILL
        while status < 0 and not stopping.is_set():
            status = subprocess.call(
                ["sh", "-c", _UNTIL_STDIN_CLOSES, "sh", program, "redis.conf"],
                cwd=folder.path / "redis",
                stdin=read_end,
                stdout=subprocess.DEVNULL,
                pass_fds=[lock],
                start_new_session=True,
            )

    supervisor = threading.Thread(target=supervise, daemon=True)
    supervisor.start()
    try:
        yield supervisor.is_alive
    finally:
        stopping.set()
        os.close(write_end)
        supervisor.join()
        os.close(read_end)


@contextmanager
def _as_container(folder: StateFolder, settings: Settings, host: str, port: int) -> Iterator[LivenessCheck]:
    import docker
    from docker.errors import APIError, DockerException, ImageNotFound, NotFound

    name = f"runyard-redis-{short_digest(str(folder.path))}"

    def remove() -> None:
        with suppress(NotFound):
            api.stop(name, timeout=30)
            with suppress(APIError):  # The engine removes it by itself, unless it was never started.
                api.remove_container(name, v=True)
            api.wait(name, condition="removed")

    with ExitStack() as cleanup:
        try:
            client = cleanup.enter_context(closing(docker.from_env()))
            api = client.api
            try:
                api.inspect_image(settings.redis_image)
            except ImageNotFound:
                client.images.pull(settings.redis_image)
            remove()
            container = client.containers.create(
                settings.redis_image,
                entrypoint=["sh", "-c", _IN_CONTAINER, "sh", "redis-server", "redis.conf"],
                name=name,
                stdin_open=True,
                auto_remove=True,
                user=f"{os.getuid()}:{os.getgid()}",
                working_dir="/data",
                volumes={str(folder.path / "redis"): {"bind": "/data", "mode": "rw,z"}},
                ports={f"{port}/tcp": (host, port)},
            )
            cleanup.callback(remove)
            # This connection is the container's stdin. The SDK's `attach_socket` has no way to close it.
            attach = f"{api.base_url}/v{api.api_version}/containers/{name}/attach?stdin=1&stream=1"
            stdin = api.post(attach, headers={"Connection": "Upgrade", "Upgrade": "tcp"}, stream=True)
            cleanup.enter_context(stdin).raise_for_status()
            container.start()
        except (DockerException, OSError):
            raise BadInput(_NO_REDIS.format(f"Docker cannot run {settings.redis_image}")) from None
        yield lambda: bool(api.containers(filters={"name": name}))
