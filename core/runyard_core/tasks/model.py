"""One model for tasks of every format."""

from typing import Literal

from pydantic import BaseModel, ConfigDict

Network = Literal["public", "no-network"]


class Needs(BaseModel):
    """What a worker must offer to run a task."""

    model_config = ConfigDict(frozen=True)

    docker: bool = True
    cpus: float | None = None
    memory_mb: int | None = None


class Healthcheck(BaseModel):
    command: str
    interval_s: float
    timeout_s: float
    start_period_s: float
    start_interval_s: float
    retries: int


class Task(BaseModel):
    """What a task's folder declares. Its files stay in the folder."""

    name: str
    bucket: str | None = None
    host_tools: bool = False
    image: str | None = None
    """None means that `environment/Dockerfile` builds it."""
    copies_environment: bool = False
    """Whether `environment/` holds the working folder's starting files."""
    build_timeout_s: float = 600
    workdir: str | None = None
    network: Network | None = None
    """None means that the task does not say."""
    cpus: float | None = None
    memory_mb: int | None = None
    env: dict[str, str] = {}
    healthcheck: Healthcheck | None = None
    agent_timeout_s: float | None = None
    agent_user: str | None = None
    continues: bool = False
    """Whether an agent that fails the checks works on until its time is up."""
    artifacts: list[str] = []
    """The paths where the work is expected."""
    verifier_timeout_s: float = 600
    verifier_user: str | None = None
    verifier_env: dict[str, str] = {}
    has_solution: bool = False
    solution_env: dict[str, str] = {}
    warnings: list[str] = []

    def needs(self, most_network: Network) -> Needs:
        """Bubblewrap has no network to give that would keep the host's services out of reach."""
        wants_network = self.network == "public" and most_network == "public"
        other_user = not {self.agent_user, self.verifier_user} <= {None, "root", "0"}
        docker = not self.host_tools or wants_network or other_user
        return Needs(docker=docker, cpus=self.cpus, memory_mb=self.memory_mb)


class StoredTask(BaseModel):
    """A task that the server holds."""

    name: str
    digest: str
    warnings: list[str] = []
