"""Bounds on the size of requests, and large bodies as files."""

import tempfile
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractContextManager
from typing import IO, Annotated, Any

from fastapi import Depends, HTTPException, Request
from fastapi.responses import StreamingResponse
from starlette.datastructures import Headers
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from runyard_api.services import Services, Using

MAX_JSON_MB = 32
_IN_MEMORY_BYTES = 1 << 18

_BINARY = {"schema": {"type": "string", "format": "binary"}}
TAKES_A_FILE: dict[str, Any] = {
    "requestBody": {"required": True, "content": {"application/octet-stream": _BINARY}}
}
GIVES_AN_ARCHIVE: dict[int | str, dict[str, Any]] = {200: {"content": {"application/gzip": _BINARY}}}


class BoundedBodies:
    """A JSON body is read before its sender is known, so it gets a small bound. `Upload` raises it."""

    def __init__(self, app: ASGIApp) -> None:
        self._app = app

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        received = 0

        def check(size: int) -> None:
            limit_mb = scope.get("upload_limit_mb", MAX_JSON_MB)
            if size > limit_mb << 20:
                raise HTTPException(413, f"the body is larger than {limit_mb} MB; send less at a time")

        async def bounded() -> Message:
            nonlocal received
            if not received and (stated := Headers(scope=scope).get("content-length", "")).isdecimal():
                check(int(stated))
            message = await receive()
            received += len(message.get("body", b""))
            check(received)
            return message

        await self._app(scope, bounded if scope["type"] == "http" else receive, send)


async def _receive(request: Request, services: Services, file: IO[bytes]) -> IO[bytes]:
    request.scope["upload_limit_mb"] = services.max_upload_mb
    async for chunk in request.stream():
        file.write(chunk)
    file.seek(0)
    return file


async def _upload(request: Request, services: Using) -> AsyncIterator[IO[bytes]]:
    with tempfile.NamedTemporaryFile(prefix="runyard-") as file:
        yield await _receive(request, services, file)


async def _nameless_upload(request: Request, services: Using) -> AsyncIterator[IO[bytes]]:
    with tempfile.SpooledTemporaryFile(_IN_MEMORY_BYTES, prefix="runyard-") as file:
        yield await _receive(request, services, file)


Upload = Annotated[IO[bytes], Depends(_upload)]
NamelessUpload = Annotated[IO[bytes], Depends(_nameless_upload)]
"""Has no path, so a small one never touches the disk."""


def download(
    source: AbstractContextManager[IO[bytes]], media_type: str = "application/gzip"
) -> StreamingResponse:
    """`source` is opened now, so that any refusal comes before the response has begun."""

    def chunks() -> Iterator[bytes]:
        with source as file:
            yield b""
            yield from iter(lambda: file.read(1 << 18), b"")

    next(body := chunks())
    return StreamingResponse(body, media_type=media_type, headers={"x-content-type-options": "nosniff"})
