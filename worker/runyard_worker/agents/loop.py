"""The turn loop that `tools` and `code` share. They differ only in how a reply becomes actions."""

from pathlib import Path
from typing import Protocol

from runyard_core.results import StopReason
from runyard_core.tasks.harbor import read_instruction
from runyard_worker.gateway.dialects import Json, mapping, mappings
from runyard_worker.output import Output
from runyard_worker.sandbox import Command
from runyard_worker.session import Session

COMMAND_TIMEOUT_S = 300
SHOWN_BYTES = 12 << 10

_MOST_CONTINUATIONS = 3


class Style(Protocol):
    name: str
    """Names its system prompt."""
    options: Json
    """Further fields of each request."""

    def act(self, session: Session, message: Json, *, cut_off: bool) -> list[Json]:
        """Carries out a reply, and returns the messages that answer it. None ends the session."""


def prompt(name: str) -> str:
    return (Path(__file__).parent / "prompts" / f"{name}.md").read_text().strip()


def converse(session: Session, style: Style) -> StopReason:
    assert session.model
    arm = session.arm
    system = "\n\n".join(
        filter(None, [prompt(style.name) if arm.prompt is None else arm.prompt, arm.prompt_append])
    )
    messages: list[Json] = [
        {"role": "system", "content": system},
        {"role": "user", "content": read_instruction(session.folder).decode(errors="replace")},
    ]
    request = {
        "model": session.model.ledger.grant.model,
        "messages": messages,
        **style.options,
        **(arm.sampling or {}),
    }
    session.model.ledger.note_calls([])
    continuations = 0
    while True:
        status, body = session.ask("/chat/completions", request)
        choice = next(mappings(body.get("choices")), None)
        if status != 200 or choice is None:
            return "agent_error"
        message = mapping(choice.get("message"))
        cut_off = choice.get("finish_reason") == "length"
        messages.append(_as_history(message))
        answers = style.act(session, message, cut_off=cut_off)
        if not answers:
            if not cut_off:
                return "completed"
            continuations += 1
            if continuations > _MOST_CONTINUATIONS:
                return "agent_error"
            answers = [{"role": "user", "content": prompt("cut_off")}]
        messages += answers


def observe(session: Session, command: Command) -> str:
    """Runs a command, and describes the result for the model."""
    output = Output(SHOWN_BYTES)
    status = session.run(command, output, COMMAND_TIMEOUT_S)
    ending = f"[killed after {COMMAND_TIMEOUT_S} s]" if status is None else f"[exit status {status}]"
    return f"{output.text().rstrip()}\n{ending}".lstrip("\n")


def _as_history(message: Json) -> Json:
    """Providers want their own fields back (signed reasoning, for one), but refuse empty ones."""
    kept = {name: value for name, value in message.items() if value not in (None, [], {})}
    return {"content": None if "tool_calls" in kept else ""} | kept | {"role": "assistant"}
