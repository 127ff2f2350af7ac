"""Tries one wire format: a plain request, a streamed one, a tool call, and the turn after it."""

import time
from dataclasses import replace
from typing import Literal

from runyard._cli.doctor.faults import explain
from runyard._cli.doctor.sender import Sender
from runyard_core.api_models import Finding
from runyard_worker.agents.loop.loop import should_cache
from runyard_worker.gateway.call import UpstreamCall
from runyard_worker.gateway.reactions import react
from runyard_worker.llm.defects import is_blank, is_deliberate_silence
from runyard_worker.llm.types import (
    Message,
    ModelReply,
    ModelRequest,
    Reasoning,
    Text,
    Tool,
    ToolResult,
    text_message,
)
from runyard_worker.llm.values import as_dict, parse_json

_SYSTEM = text_message("system", "This is a test of the connection. Answer briefly.")
_GREETING = text_message("user", "Say OK.")
_QUESTION = text_message("user", 'Call look_up with the name "colour", then tell me the value.')
_SCHEMA = {"type": "object", "properties": {"name": {"type": "string"}}, "required": ["name"]}
_TOOL = Tool("look_up", "Return the value of a setting.", _SCHEMA)


class Trial:
    def __init__(self, sender: Sender, *, is_for_loops: bool) -> None:
        self.sender, self.wire = sender, sender.wire.name
        self.findings: list[Finding] = []
        self.failures: list[UpstreamCall] = []
        self.has_used_tool = False
        self._failure_level: Literal["fault", "warning"] = "fault" if is_for_loops else "warning"

    @property
    def works(self) -> bool:
        return self.has_used_tool and not self.failures

    async def run(self) -> None:
        """Stop at the first failure, except that a server which refuses plain requests may yet stream."""
        greeting = ModelRequest(self.sender.route.model, _SYSTEM, [_GREETING])
        await self._step("plain", greeting)
        if any(call.fault and react(call.fault).action != "pass_on" for call in self.failures):
            return
        if not await self._step("streamed", greeting):
            return
        if self.failures:
            message = f"{self.failures.pop().fault} (only agents that do not stream would get this)"
            self.findings[0] = Finding(level="warning", subject=self.findings[0].subject, message=message)
        await self._use_tool(replace(greeting, messages=[_QUESTION], tools=[_TOOL]))

    async def _use_tool(self, request: ModelRequest) -> None:
        reply = await self._step("tool call", request)
        if not (reply and reply.calls and reply.ending == "finished"):
            return
        results = Message("tool", [ToolResult(call.id, [Text("green")]) for call in reply.calls])
        messages = [*request.messages, reply.message, results]
        cache = should_cache(self.sender.route.subscription, messages)
        reply = await self._step("tool result", replace(request, messages=messages, cache=cache))
        self.has_used_tool = reply is not None

    async def _step(self, name: str, request: ModelRequest) -> ModelReply | None:
        """Send a request and note what came of it. Return the reply if it is whole."""
        rejections, subject = self.sender.route.rejections, f"{self.wire} {name}"
        known_rejections = len(rejections)
        call = await self.sender.send(request, plain=name == "plain")
        reply = call.reply
        may_be_silent = name == "tool result" and is_deliberate_silence(reply)
        if call.succeeded and is_blank(reply) and not may_be_silent:
            call.fail("the reply is empty")
        if call.fault:
            self.failures.append(call)
            message = explain(call.fault, self.sender.route.subscription)
            self.findings.append(Finding(level=self._failure_level, subject=subject, message=message))
            return None

        notes = [f"Runyard leaves out a field that is refused: {w}" for w in rejections[known_rejections:]]
        notes += _doubts_about(reply)
        if name == "streamed" and "text/event-stream" not in call.headers.get("content-type", ""):
            notes.append("the reply came in one piece, so a long one may time out")
        if name == "tool call" and reply.ending == "finished":
            notes += _doubts_about_calls(reply)
        summary = f"answered in {time.monotonic() - call.started_at:.1f} s"
        if name == "tool result":
            reasoned = any(isinstance(part, Reasoning) for part in request.messages[-2].parts)
            summary += ", with its reasoning sent back" if reasoned else "; it gave no reasoning to send back"
        message = "; ".join([summary, *notes])
        self.findings.append(Finding(level="warning" if notes else "ok", subject=subject, message=message))
        return reply


def _doubts_about(reply: ModelReply) -> list[str]:
    notes = []
    if reply.ending != "finished":
        notes.append(f'the model was stopped early, as "{reply.finish_reason}"')
    if not reply.usage.total:
        notes.append("the reply has no usage, so a sweep would estimate its tokens and cost")
    if reply.lacks:
        notes.append(f"the reply has no {reply.lacks}, which an outside agent may need")
    return notes


def _doubts_about_calls(reply: ModelReply) -> list[str]:
    if not reply.calls:
        return ["the model answered without calling the tool; check the server's tool parser, or use `code`"]
    if others := sorted({call.name for call in reply.calls} - {_TOOL.name}):
        return [f"the model called {', '.join(others)}, which it was not offered"]
    if not all(
        "name" in as_dict(parse_json(call.arguments.encode(errors="replace"))) for call in reply.calls
    ):
        return ["the call's arguments do not fit the tool's schema"]
    return []
