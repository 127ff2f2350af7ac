"""Structured logs on stderr: readable on a terminal, JSON anywhere else."""

import logging
import sys
import time
from typing import TextIO

import structlog
from structlog.typing import EventDict

_REMINDER_S = 30


class _Reminders:
    """Every loop of a process meets an outage, again and again. One line now and then says enough."""

    def __init__(self) -> None:
        self._told_at: dict[tuple[str, str], float] = {}

    def __call__(self, _logger: object, _level: str, entry: EventDict) -> EventDict:
        if entry["event"].startswith("waiting "):
            now, wait = time.monotonic(), (entry["event"], entry.get("error", ""))
            recent = {told: at for told, at in self._told_at.items() if now - at < _REMINDER_S}
            if wait in recent:
                raise structlog.DropEvent
            self._told_at = recent | {wait: now}
        return entry


def configure(level: str, stream: TextIO | None = None) -> None:
    stream = stream or sys.stderr
    shared: list[structlog.typing.Processor] = [
        structlog.contextvars.merge_contextvars,
        structlog.stdlib.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,
    ]
    renderer = structlog.dev.ConsoleRenderer() if stream.isatty() else structlog.processors.JSONRenderer()
    handler = logging.StreamHandler(stream)
    handler.setFormatter(structlog.stdlib.ProcessorFormatter(processor=renderer, foreign_pre_chain=shared))
    logging.basicConfig(handlers=[handler], level=logging.WARNING, force=True)
    for part in ("", "_api", "_collector", "_core", "_scheduler", "_worker"):
        logging.getLogger(f"runyard{part}").setLevel(level.upper())
    structlog.configure(
        processors=[
            structlog.stdlib.filter_by_level,
            _Reminders(),
            *shared,
            structlog.stdlib.ProcessorFormatter.wrap_for_formatter,
        ],
        logger_factory=structlog.stdlib.LoggerFactory(),
    )
