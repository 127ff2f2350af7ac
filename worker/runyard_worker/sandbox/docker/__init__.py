"""The Docker back end. It reaches the engine only through its API, and mounts nothing of the host."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import docker
import structlog
from docker.errors import APIError

from runyard_core.errors import Unavailable
from runyard_core.fleet import SandboxKind
from runyard_core.settings import Settings
from runyard_core.store.attempts import AttemptId
from runyard_worker.locks import host_lock
from runyard_worker.sandbox import TOOLKIT_PATH, Sandbox, SandboxSpec
from runyard_worker.sandbox.docker import relay
from runyard_worker.sandbox.docker.container import Container
from runyard_worker.sandbox.docker.engine import (
    DEPLOYMENT_LABEL,
    ENGINE_ERRORS,
    Stream,
    attempt_of,
    blaming,
    labels_of,
)
from runyard_worker.sandbox.docker.images import Images
from runyard_worker.sandbox.docker.toolkits import Toolkits

DEFAULT_CPUS = 4
DEFAULT_MEMORY_MB = 4096
MOST_PROCESSES = 2048

# What package managers, su and ordinary services need. Not NET_RAW or MKNOD.
_CAPABILITIES = [
    *("AUDIT_WRITE", "CHOWN", "DAC_OVERRIDE", "FOWNER", "FSETID", "KILL"),
    *("NET_BIND_SERVICE", "SETFCAP", "SETGID", "SETPCAP", "SETUID", "SYS_CHROOT"),
]
# Unlike `sleep infinity`, it outlives an agent's `pkill sleep` or `killall sh`.
_IDLE = ["sh", "-c", 'trap "" HUP INT TERM; while :; do read -r _ || sleep 3600; done']

log = structlog.get_logger(__name__)


class DockerBackend:
    kind: SandboxKind = "docker"

    def __init__(self, settings: Settings, deployment: str) -> None:
        try:
            self._api = docker.from_env(timeout=int(settings.docker_timeout_s), max_pool_size=64).api
            info = self._api.info()
        except ENGINE_ERRORS as error:
            reason = (
                "permission denied; join the docker group"
                if "Permission" in str(error)
                else "no engine answers"
            )
            raise Unavailable(f"docker: {reason}; install and start Docker, or set DOCKER_HOST") from error
        self.host: str = info["Name"]
        self.folders = [settings.cache_dir, Path(info["DockerRootDir"])]
        self.cpus: float = info["NCPU"]
        self.memory_mb: int = info["MemTotal"] >> 20
        self._settings, self._deployment = settings, deployment
        self._images = Images(self._api, settings)
        self._toolkits = Toolkits(self._api, self._images, settings)
        self._network = f"runyard-{deployment}"

    @contextmanager
    def open(self, spec: SandboxSpec) -> Iterator[Sandbox]:
        with self._images.of_task(spec.task, spec.folder) as image:
            name = f"runyard-{spec.attempt.sweep}-{spec.attempt.fence}"
            with self._started(spec, name, image.id, spec.task.workdir or image.workdir or "/") as sandbox:
                yield sandbox

    @contextmanager
    def _started(self, spec: SandboxSpec, name: str, image: str, workdir: str) -> Iterator[Sandbox]:
        task = spec.task
        mounts = [f"{self._toolkits.volume(spec.agent)}:{TOOLKIT_PATH}:ro"] if spec.agent else []
        with ExitStack() as cleanup:
            with blaming("sandbox", "start the sandbox"):
                network = self._shared_network() if spec.network else "none"
                way_out = None
                if spec.gateway:
                    way_out = self._start_relay(f"{name}-relay", spec.attempt, spec.gateway, network, cleanup)
                    network = f"container:{name}-relay"
                self._create(
                    name,
                    spec.attempt,
                    cleanup,
                    host={"network_mode": network, "init": True, "cap_add": _CAPABILITIES, "binds": mounts},
                    cpus=task.cpus or min(self.cpus, DEFAULT_CPUS),
                    memory_mb=task.memory_mb or DEFAULT_MEMORY_MB,
                    image=image,
                    command=_IDLE,
                    environment=dict(spec.env),
                    working_dir=workdir,
                    detach=True,
                )
                self._api.start(name)
            if way_out:
                way_out.wait_until_listening()
            copy = partial(self._copied, spec, name, workdir)
            yield Container(self._api, name, workdir, image, way_out, network=spec.network, copy=copy)

    @contextmanager
    def _copied(self, spec: SandboxSpec, name: str, workdir: str) -> Iterator[Sandbox]:
        """The snapshot inherits the container's labels, so one that is orphaned is found too."""
        with blaming("sandbox", "take a snapshot of the sandbox"):
            snapshot = self._api.commit(name)["Id"]
        try:
            with self._started(
                replace(spec, gateway=None), f"{name}-{snapshot[-8:]}", snapshot, workdir
            ) as twin:
                yield twin
        finally:
            self._remove_snapshot(snapshot)

    def remove_orphans(self, live: Callable[[list[AttemptId]], set[AttemptId]]) -> None:
        ours = {"label": f"{DEPLOYMENT_LABEL}={self._deployment}"}
        with blaming("sandbox", "list containers"):
            containers, snapshots = (
                self._api.containers(all=True, filters=ours),
                self._api.images(filters=ours),
            )
        attempts = {thing["Id"]: attempt_of(thing["Labels"]) for thing in (*containers, *snapshots)}
        alive = live([attempt for attempt in attempts.values() if attempt])
        orphans = {id for id, attempt in attempts.items() if attempt and attempt not in alive}
        for container in orphans & {container["Id"] for container in containers}:
            self._remove(container)
        for snapshot in orphans & {snapshot["Id"] for snapshot in snapshots}:
            self._remove_snapshot(snapshot)

    def trim_cache(self) -> None:
        self._images.trim()

    def fault(self) -> str | None:
        try:
            self._api.ping()
        except ENGINE_ERRORS:
            return "the Docker engine does not answer"
        return None

    def close(self) -> None:
        ours = {"label": f"{DEPLOYMENT_LABEL}={self._deployment}"}
        with suppress(*ENGINE_ERRORS):
            if not self._api.containers(all=True, filters=ours):  # Else another worker here still needs it.
                for network in self._api.networks(filters=ours):
                    self._api.remove_network(network["Id"])
        self._api.close()

    def _start_relay(
        self, name: str, attempt: AttemptId, gateway: Path, network: str, cleanup: ExitStack
    ) -> relay.Relay:
        self._create(
            name,
            attempt,
            cleanup,
            host={"network_mode": network, "read_only": True},
            cpus=1,
            memory_mb=256,
            image=self._images.own().id,
            entrypoint=relay.COMMAND,
            user="65534",
        )
        stream = Stream(self._api.attach_socket(name, {"stdin": 1, "stdout": 1, "stderr": 1, "stream": 1}))
        near_end = cleanup.enter_context(closing(relay.Relay(stream, gateway)))
        self._api.start(name)
        return near_end

    def _create(
        self,
        name: str,
        attempt: AttemptId,
        cleanup: ExitStack,
        *,
        host: dict[str, Any],
        cpus: float,
        memory_mb: int,
        **config: Any,
    ) -> None:
        # Before creating it: a slow engine may make the container and still fail to answer in time.
        cleanup.callback(self._remove, name)
        host_config = self._api.create_host_config(
            cap_drop=["ALL"],
            security_opt=["no-new-privileges"],
            nano_cpus=round(cpus * 1e9),
            mem_limit=memory_mb << 20,
            memswap_limit=memory_mb << 20,
            pids_limit=MOST_PROCESSES,
            log_config=docker.types.LogConfig(type="none"),
            **host,
        )
        self._api.create_container(
            name=name,
            labels=labels_of(self._deployment, attempt),
            host_config=host_config,
            stdin_open=True,
            healthcheck={"test": ["NONE"]},
            use_config_proxy=False,  # The worker's proxy settings may hold credentials.
            **config,
        )

    def _shared_network(self) -> str:
        """One for all sandboxes, since a network each would use up Docker's address pools."""
        ours = {"label": f"{DEPLOYMENT_LABEL}={self._deployment}"}
        # Workers in containers share no lock, so two may each make one. Then all use the same, by its id.
        with host_lock(self._settings.cache_dir, self._network):
            if not (found := self._api.networks(filters=ours)):
                try:
                    self._api.create_network(
                        self._network,
                        options={"com.docker.network.bridge.enable_icc": "false"},
                        labels={DEPLOYMENT_LABEL: self._deployment},
                        check_duplicate=True,
                    )
                except APIError as error:
                    if error.status_code != 409:
                        raise
                found = self._api.networks(filters=ours)
        return min((str(network["Id"]) for network in found), default=self._network)

    def _remove(self, container: str) -> None:
        try:
            self._api.remove_container(container, force=True, v=True)
        except ENGINE_ERRORS as error:
            already_going = isinstance(error, APIError) and error.status_code in (404, 409)
            if not already_going:
                log.warning("container not removed yet", container=container, error=str(error))

    def _remove_snapshot(self, image: str) -> None:
        with suppress(*ENGINE_ERRORS):  # If it is still in use, a later look for orphans finds it.
            self._api.remove_image(image, noprune=True)
