"""The model's native tool calls, with five tools."""

import json
from typing import Any

from pydantic import BaseModel, Field, ValidationError

from runyard_core.documents import problems_of
from runyard_core.fields import Text
from runyard_core.results import StopReason
from runyard_worker.agents.loop import converse, observe
from runyard_worker.gateway.dialects import Json, mapping, mappings, words
from runyard_worker.output import Output
from runyard_worker.sandbox import Command
from runyard_worker.sandbox.shell import bash
from runyard_worker.session import Session

_SHOWN_FILE_BYTES = 48 << 10
_EDITABLE_BYTES = 8 << 20
_WRITE = 'case $1 in */*) mkdir -p -- "${1%/*}/" ;; esac && cat > "$1"'


class ToolError(Exception):
    """Goes back to the model, as the call's result."""


class _Tool(BaseModel):
    def use(self, session: Session) -> str:
        raise NotImplementedError


class _FileTool(_Tool):
    path: Text = Field(
        min_length=1, max_length=4096, description="Absolute, or relative to the working folder."
    )

    def _sh(self, session: Session, script: str, stdin: bytes = b"", limit: int = 2000) -> Output:
        output = Output(limit)
        # The time limit is for pipes and devices.
        if session.run(Command(["sh", "-c", script, "sh", self.path], stdin), output, 60, logged=False) != 0:
            raise ToolError(output.last_words())
        return output


class Read(_FileTool):
    """Read a text file."""

    def use(self, session: Session) -> str:
        return self._sh(session, 'cat -- "$1"', limit=_SHOWN_FILE_BYTES).text() or "[the file is empty]"


class Write(_FileTool):
    """Create or replace a file, and any folders that it needs."""

    content: str

    def use(self, session: Session) -> str:
        self._sh(session, _WRITE, self.content.encode(errors="replace"))
        return f"Wrote {self.path}."


class Edit(_FileTool):
    """Replace one passage of a file."""

    old: str = Field(min_length=1, description="The exact text to replace. It must occur exactly once.")
    new: str

    def use(self, session: Session) -> str:
        file = self._sh(session, 'cat -- "$1"', limit=_EDITABLE_BYTES)
        if file.truncated:
            raise ToolError("the file is too large to edit; use the shell")
        old, new = self.old.encode(errors="replace"), self.new.encode(errors="replace")
        if (found := bytes(file).count(old)) != 1:
            raise ToolError(f"`old` occurs {found} times in {self.path}; it must occur exactly once")
        self._sh(session, _WRITE, bytes(file).replace(old, new))
        return f"Edited {self.path}."


class Delete(_FileTool):
    """Delete a file."""

    def use(self, session: Session) -> str:
        self._sh(session, 'rm -- "$1"')
        return f"Deleted {self.path}."


class Shell(_Tool):
    """Run a command in a new shell in the working folder, and get its output and exit status."""

    command: str

    def use(self, session: Session) -> str:
        return observe(session, bash(self.command))


_TOOLS: dict[str, type[_Tool]] = {tool.__name__.lower(): tool for tool in (Read, Write, Edit, Delete, Shell)}


def _declaration(name: str, tool: type[_Tool]) -> Json:
    schema = tool.model_json_schema()
    properties = {
        field: {key: value for key, value in about.items() if key in ("type", "description")}
        for field, about in schema["properties"].items()
    }
    parameters = {"type": "object", "properties": properties, "required": schema["required"]}
    return {
        "type": "function",
        "function": {"name": name, "description": tool.__doc__, "parameters": parameters},
    }


class Tools:
    name = "tools"

    def __init__(self) -> None:
        self.options: Json = {"tools": [_declaration(name, tool) for name, tool in _TOOLS.items()]}

    def act(self, session: Session, message: Json, *, cut_off: bool) -> list[Json]:
        return [
            {
                "role": "tool",
                "tool_call_id": call.get("id"),
                "content": _call(session, mapping(call.get("function"))),
            }
            for call in mappings(message.get("tool_calls"))
        ]


def _call(session: Session, function: Json) -> str:
    name, arguments = words(function.get("name")), function.get("arguments")
    if name not in _TOOLS:
        return f"Error: there is no tool {name!r}; use one of {', '.join(_TOOLS)}."
    try:
        return _TOOLS[name].model_validate(_parsed(arguments)).use(session)
    except ValidationError as error:
        return f"Error: {'; '.join(map(str, problems_of(error.errors())))}."
    except ToolError as error:
        return f"Error: {error}"


def _parsed(arguments: Any) -> Any:
    try:
        return json.loads(arguments, strict=False) if isinstance(arguments, str) else arguments
    except (ValueError, RecursionError) as error:
        raise ToolError(f"the arguments are not valid JSON: {error}") from None


def run(session: Session) -> StopReason:
    return converse(session, Tools())
