"""Splits a stream of server-sent events, keeping each event's bytes exactly."""

import re
from collections.abc import AsyncIterable, AsyncIterator

MAX_EVENT_BYTES = 64 << 20

_BLANK_LINE = re.compile(rb"\r\n\r\n|\n\n|\r\r")


async def events(chunks: AsyncIterable[bytes]) -> AsyncIterator[bytes]:
    """Yields each event as soon as it is whole. An unfinished last one is dropped, as clients drop it."""
    buffer = bytearray()
    async for chunk in chunks:
        searched = max(0, len(buffer) - 3)
        buffer += chunk
        while end := _BLANK_LINE.search(buffer, searched):
            size, searched = end.end(), 0
            yield bytes(buffer[:size])
            del buffer[:size]
        if len(buffer) > MAX_EVENT_BYTES:
            raise ConnectionError("an event in the stream has no end")
    if buffer.strip() == b"data: [DONE]":
        yield bytes(buffer)


def data_of(event: bytes) -> bytes:
    return b"\n".join(line[5:].strip() for line in event.splitlines() if line.startswith(b"data:"))
