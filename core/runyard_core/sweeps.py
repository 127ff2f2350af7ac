"""A sweep as it is submitted: tasks named by digest, and prompts inline."""

from typing import Annotated, Any, Literal

from pydantic import BeforeValidator, Field, JsonValue, field_validator

from runyard_core.agents import AgentDefinition, Environment
from runyard_core.controls import Controls, Guards, OptionalContinuation
from runyard_core.fields import Count, Dollars, Label, Seconds, Text, Written

MAX_RUNS = 10_000_000
DEFAULT_TIMEOUT_S = 3600.0

Digest = Annotated[str, Field(pattern=r"^sha256:[0-9a-f]{64}$")]

# Keys of the sweep format that this version cannot honour. They are refused by name, never ignored.
_RESERVED = {"early_stop", "git_history", "preflight", "scoring"}


class _SweepPart(Written):
    @classmethod
    def _explain_key(cls, key: str) -> str:
        if key in _RESERVED:
            return f'"{key}" is not supported by this version of Runyard; remove it'
        return super()._explain_key(key)


class Arm(_SweepPart):
    """A way of working under test."""

    agent: Label
    models: Annotated[list[Label], Field(min_length=1)] | None = None
    command: Annotated[Text, Field(min_length=1)] | None = None
    env: Environment | None = None
    prompt: Text | None = Field(None, description="Replaces a loop's system prompt.")
    prompt_append: Text | None = None
    sampling: dict[Label, JsonValue] | None = Field(None, description="Further fields of a loop's requests.")
    guards: Guards = Guards()
    controls: Controls = Controls()
    continuation: OptionalContinuation = None
    options: dict[Label, JsonValue] | None = Field(None, description="For an agent that is a plug-in.")
    definition: AgentDefinition | None = None

    @field_validator("sampling")
    @classmethod
    def _leaves_the_loop_its_own(cls, sampling: dict[str, JsonValue] | None) -> dict[str, JsonValue] | None:
        if taken := {"model", "messages", "system", "tools", "stream"} & set(sampling or ()):
            raise ValueError(f'the loop sets "{min(taken)}" itself; remove it')
        return sampling


class Model(Written):
    """A model id, and the pool of subscriptions that may serve it."""

    model: Label
    subscriptions: list[Label] = Field(min_length=1)


class Budget(Written):
    max_cost_usd: Dollars | None = None
    max_tokens: Count | None = None


class Limits(Budget):
    """What one session may use."""

    timeout_s: Seconds | None = None
    timeout_multiplier: float = Field(1.0, gt=0, le=1000)
    max_turns: Count | None = None

    def agent_timeout_s(self, tasks_own: float | None) -> float:
        return (self.timeout_s or tasks_own or DEFAULT_TIMEOUT_S) * self.timeout_multiplier


class Grading(Written):
    isolation: Literal["task", "snapshot"] = "task"
    pass_threshold: float = Field(1.0, gt=0)
    every_s: Seconds | None = Field(None, description="Also check a copy this often, unknown to the agent.")

    @field_validator("isolation", mode="before")
    @classmethod
    def _is_supported(cls, value: Any) -> Any:
        if value == "workspace":
            raise ValueError(
                f'"{value}" is not supported by this version of Runyard; use "task" or "snapshot"'
            )
        return value


class TaskChoice(Written):
    digest: Digest
    name: Label | None = Field(None, description="By default, the name under which it was uploaded.")


def _task_choice(value: Any) -> Any:
    return {"digest": value} if isinstance(value, str) else value


ChosenTask = Annotated[TaskChoice, BeforeValidator(_task_choice, json_schema_input_type=TaskChoice | Digest)]


class Terms(_SweepPart):
    """All of a sweep but its tasks and arms, which a file and a request spell differently."""

    name: Label = "sweep"
    models: dict[Label, Model] = {}
    repetitions: Count = 1
    limits: Limits = Limits()
    budget: Budget = Budget()
    retries: int = Field(3, ge=0, le=100, description="Further attempts after failures of infrastructure.")
    grading: Grading = Grading()
    seed: int = Field(0, ge=-(2**63), lt=2**63)
    priority: int = Field(0, ge=0, le=100, description="A sweep gets priority + 1 shares of what is scarce.")
    deadline_s: Seconds | None = None
    network: Literal["public", "no-network"] = Field("public", description="The most that a task may have.")


class Sweep(Terms):
    tasks: list[ChosenTask] = Field(min_length=1)
    arms: dict[Label, Arm] = Field(min_length=1)


class Extension(Written):
    """What to add to a sweep. `repetitions` is the new total."""

    tasks: list[ChosenTask] = []
    arms: dict[Label, Arm] = {}
    models: dict[Label, Model] = {}
    repetitions: Count | None = None
