"""Code as action: the model writes fenced blocks, and the loop runs them and returns their output."""

from runyard_core.results import StopReason
from runyard_worker.agents.fences import Block, blocks
from runyard_worker.agents.loop import converse, observe
from runyard_worker.gateway.dialects import Call, Json, words
from runyard_worker.sandbox import Command
from runyard_worker.sandbox.shell import bash
from runyard_worker.session import Session

_PYTHON = {"python", "py", "python3", "ipython"}
_SHELL = {"", "bash", "sh", "shell", "shellscript", "console", "zsh"}


class Code:
    name = "code"

    def __init__(self) -> None:
        self.options: Json = {}

    def act(self, session: Session, message: Json, *, cut_off: bool) -> list[Json]:
        assert session.model
        # Half a command may do harm, so a block that the token limit cut short is not run.
        runnable = [
            block
            for block in blocks(words(message.get("content")))
            if block.tag in _PYTHON | _SHELL and block.code.strip() and (block.closed or not cut_off)
        ]
        if not runnable:
            return []
        session.model.ledger.note_calls([Call(block.tag, block.code.strip()) for block in runnable])
        results = [observe(session, _command(block)) for block in runnable]
        numbered = [f"Output of block {number}:\n{result}" for number, result in enumerate(results, 1)]
        return [{"role": "user", "content": "\n\n".join(numbered)}]


def _command(block: Block) -> Command:
    if block.tag in _PYTHON:
        return Command(["python3", "-u", "-"], block.code.encode(errors="replace"))
    return bash(block.code)


def run(session: Session) -> StopReason:
    return converse(session, Code())
