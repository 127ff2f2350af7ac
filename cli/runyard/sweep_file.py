"""A sweep as people write it: tasks, prompts and agent definitions in files beside it."""

import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Generic, Self, TypeVar

from pydantic import BeforeValidator, Field, model_validator

from runyard_core.agents import AgentDefinition
from runyard_core.documents import Document, read_text
from runyard_core.errors import BadInput, Location, Problem
from runyard_core.fields import Count, Label, Text, Written
from runyard_core.sweeps import Arm, Extension, Model, Sweep, TaskChoice, Terms
from runyard_core.tasks import discovery
from runyard_core.tasks.discovery import FoundTask

Request = TypeVar("Request", Sweep, Extension)

_Entries = Annotated[
    list[Annotated[Text, Field(min_length=1)]], BeforeValidator(lambda v: [v] if isinstance(v, str) else v)
]


class _FileArm(Arm):
    prompt_file: Text | None = None
    agent_file: Text | None = None

    @model_validator(mode="after")
    def _says_it_once(self) -> Self:
        for inline, file in (("prompt", "prompt_file"), ("definition", "agent_file")):
            if getattr(self, inline) is not None and getattr(self, file) is not None:
                raise ValueError(f"give {inline} or {file}, not both")
        return self


class _SweepFile(Terms):
    tasks: _Entries = Field(min_length=1)
    arms: dict[Label, _FileArm] = Field(min_length=1)


class _ExtensionFile(Written):
    tasks: _Entries = []
    arms: dict[Label, _FileArm] = {}
    models: dict[Label, Model] = {}
    repetitions: Count | None = None


@dataclass(frozen=True)
class Loaded(Generic[Request]):
    request: Request
    tasks: list[FoundTask]


@contextmanager
def load_sweep(path: Path) -> Iterator[Loaded[Sweep]]:
    """Inside the block, a problem that names a key of the sweep gets its file and line."""
    with _loading(path, _SweepFile) as (fields, tasks):
        yield Loaded(Sweep(**{"name": path.stem[:200].strip() or "sweep"} | fields), tasks)


@contextmanager
def load_extension(path: Path) -> Iterator[Loaded[Extension]]:
    with _loading(path, _ExtensionFile) as (fields, tasks):
        yield Loaded(Extension(**fields), tasks)


@contextmanager
def _loading(
    path: Path, model: type[_SweepFile | _ExtensionFile]
) -> Iterator[tuple[dict[str, Any], list[FoundTask]]]:
    document = Document(path)
    file = document.parse(model)
    assert isinstance(file, _SweepFile | _ExtensionFile)
    with tempfile.TemporaryDirectory(prefix="runyard-") as scratch, document.locating():
        tasks = []
        for index, entry in enumerate(file.tasks):
            with _about(("tasks", index)):
                tasks += discovery.find(entry, path.parent, Path(scratch))
        fields = {name: getattr(file, name) for name in file.model_fields_set}
        fields["tasks"] = [TaskChoice(digest=found.digest, name=found.task.name) for found in tasks]
        fields["arms"] = {label: _inlined(arm, label, path.parent) for label, arm in file.arms.items()}
        yield fields, tasks


def _inlined(arm: _FileArm, label: str, base: Path) -> Arm:
    fields = {name: getattr(arm, name) for name in Arm.model_fields}
    if arm.prompt_file is not None:
        with _about(("arms", label, "prompt_file")):
            fields["prompt"] = read_text(_beside(base, arm.prompt_file)).replace("\r\n", "\n")
            if "\0" in fields["prompt"]:
                raise BadInput("the file is not text; save it as UTF-8")
    if arm.agent_file is not None:
        with _about(("arms", label, "agent_file")):
            fields["definition"] = Document(_beside(base, arm.agent_file)).parse(AgentDefinition)
    return Arm(**fields)


def _beside(base: Path, name: str) -> Path:
    if not (path := base / Path(name).expanduser()).is_file():
        raise BadInput(discovery.missing(path))
    return path


@contextmanager
def _about(location: Location) -> Iterator[None]:
    """A problem that names no file of its own belongs to this key."""
    try:
        yield
    except BadInput as error:
        raise BadInput(*(p if p.source else Problem(p.message, location) for p in error.problems)) from None
