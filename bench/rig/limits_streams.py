"""Keeps chat streams open at OPENAI_BASE_URL, and prints when each piece came.

It runs in a sandbox too, so it has only the standard library. Its argument is a JSON object: `prompt`,
`streams`, `requests` for each, `spread_s`, over which the streams begin, and whether to print `pieces`.
"""

import asyncio
import json
import os
import sys
import time
from typing import Any
from urllib.parse import urlsplit

_URL = urlsplit(os.environ["OPENAI_BASE_URL"])
# About 16 KB, as an agent has after ten turns.
_HISTORY = [
    {"role": role, "content": f"def step_{turn}(value):\n    return value + 1\n" * 20}
    for turn in range(10)
    for role in ("user", "assistant")
]


async def _stream(number: int, load: dict[str, Any]) -> list[dict[str, Any]]:
    reader, writer = await asyncio.open_connection(_URL.hostname, _URL.port)
    await asyncio.sleep(0.2 + load["spread_s"] * number / load["streams"])
    messages = [*_HISTORY, {"role": "user", "content": load["prompt"]}]
    body = json.dumps({"model": os.environ["RUNYARD_MODEL"], "stream": True, "messages": messages})
    seen = []
    for request in range(load["requests"]):
        name = f"{os.getpid()}-{time.time_ns()}-{number}-{request}"
        head = (
            f"POST {_URL.path}/chat/completions HTTP/1.1\r\nhost: provider\r\nx-stream: {name}\r\n"
            f"authorization: Bearer {os.environ['OPENAI_API_KEY']}\r\ncontent-length: {len(body)}\r\n\r\n"
        )
        asked_at, pieces = time.time(), []
        writer.write((head + body).encode())
        status = await reader.readuntil(b"\r\n\r\n")
        assert b" 200 " in status, status
        while size := int(await reader.readline(), 16):
            chunk, now = await reader.readexactly(size + 2), time.time()
            pieces += [now] * chunk.count(b'"content": "x')
        await reader.readline()
        seen.append({"name": name, "first_byte_s": pieces[0] - asked_at, "pieces": pieces})
    writer.close()
    return seen


async def _main(load: dict[str, Any]) -> None:
    streams = await asyncio.gather(*(_stream(number, load) for number in range(load["streams"])))
    seen = [request for stream in streams for request in stream]
    if not load["pieces"]:  # A session's log is cut at a size that they would exceed.
        seen = [request | {"pieces": []} for request in seen]
    print(json.dumps(seen))


if __name__ == "__main__":
    asyncio.run(_main(json.loads(sys.argv[1])))
