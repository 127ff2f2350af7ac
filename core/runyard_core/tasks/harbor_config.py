"""Harbor's `task.toml`, in its old and new spellings."""

import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from runyard_core.errors import Location
from runyard_core.fields import Label, Seconds, Text

_MEGABYTES_IN = {"k": 1 / 1024, "": 1, "m": 1, "g": 1024, "t": 1024**2}


def _megabytes(value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match = re.fullmatch(r"(\d+(?:\.\d+)?)\s*(?:([kmgt])i?b?)?", value.strip().lower())
    if not match:
        raise ValueError('expected a size such as "512M" or "2G"')
    return int(float(match[1]) * _MEGABYTES_IN[match[2] or ""])


Megabytes = Annotated[int, Field(gt=0), BeforeValidator(_megabytes)]
NetworkMode = Literal["public", "no-network", "allowlist"]


class _Table(BaseModel):
    model_config = ConfigDict(extra="allow", coerce_numbers_to_str=True, allow_inf_nan=False)

    def unknown_keys(self) -> Iterator[Location]:
        yield from ((key,) for key in self.model_extra or {})
        for name in type(self).model_fields:
            if isinstance(table := getattr(self, name), _Table):
                yield from ((name, *location) for location in table.unknown_keys())


class About(_Table):
    name: Label | None = None
    version: Any = None
    description: Any = None
    authors: Any = None
    keywords: Any = None


class Metadata(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    difficulty: Text | None = None
    host_tools: bool = False


class _Phase(_Table):
    user: Text | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None


class Agent(_Phase):
    timeout_sec: Seconds | None = None
    continue_until_timeout: bool = False


class Verifier(_Phase):
    timeout_sec: Seconds = 600
    env: dict[Text, Text] = {}
    environment_mode: Literal["shared", "separate"] | None = None
    environment: Any = None
    collect: list[Any] = []


class Solution(_Table):
    env: dict[Text, Text] = {}


class Healthcheck(_Table):
    command: Text
    interval_sec: float = Field(5, ge=0)
    timeout_sec: Seconds = 30
    start_period_sec: float = Field(0, ge=0)
    start_interval_sec: float = Field(5, ge=0)
    retries: int = Field(3, ge=0)


class Environment(_Table):
    build_timeout_sec: Seconds = 600
    os: str = "linux"
    docker_image: Text | None = None
    workdir: Annotated[Text, Field(pattern="^/")] | None = None
    env: dict[Text, Text] = {}
    healthcheck: Healthcheck | None = None
    network_mode: NetworkMode | None = None
    allowed_hosts: list[str] | None = None
    allow_internet: bool | None = None
    cpus: float | None = Field(None, ge=0.01)
    memory_mb: Megabytes | None = None
    memory: Megabytes | None = None
    storage_mb: Megabytes | None = None
    storage: Megabytes | None = None
    gpus: int | None = None
    gpu_types: Any = None
    tpu: Any = None
    mcp_servers: list[Any] = []
    skills_dir: str | None = None

    @model_validator(mode="after")
    def _read_old_spellings(self) -> Self:
        for name in ("memory", "storage"):
            old, new = getattr(self, name), getattr(self, f"{name}_mb")
            if old and new and old != new:
                raise ValueError(f"{name} and {name}_mb disagree; keep one")
            setattr(self, f"{name}_mb", new or old)
        if self.network_mode is None and self.allow_internet is not None:
            self.network_mode = "public" if self.allow_internet else "no-network"
        return self


class Artifact(BaseModel):
    source: Text = Field(min_length=1)


class Config(_Table):
    schema_version: Any = None
    version: Any = None
    source: Any = None
    artifacts: list[
        Annotated[Artifact, BeforeValidator(lambda v: {"source": v} if isinstance(v, str) else v)]
    ] = []
    steps: list[Any] | None = None
    multi_step_reward_strategy: str | None = None
    task: About = About()
    metadata: Metadata = Metadata()
    agent: Agent = Agent()
    verifier: Verifier = Verifier()
    environment: Environment = Environment()
    solution: Solution = Solution()
