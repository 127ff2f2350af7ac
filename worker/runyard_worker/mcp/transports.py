"""The SDK's transports, for a program in a sandbox and for a server behind a Unix socket."""

from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, suppress

import anyio
import httpx2
from anyio import to_thread
from anyio.streams.memory import MemoryObjectReceiveStream, MemoryObjectSendStream
from mcp.client._transport import TransportStreams
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from mcp.shared.message import SessionMessage
from mcp.types import jsonrpc_message_adapter

from runyard_worker.mcp.endpoints import HttpEndpoint, StdioEndpoint
from runyard_worker.runtime.output import Output
from runyard_worker.sandbox.base import POLL_S
from runyard_worker.sandbox.streams import STDOUT, Pipes

MAX_MESSAGE_BYTES = 16 << 20


class MessageTooLargeError(Exception):
    def __init__(self) -> None:
        super().__init__(f"it sent a message of more than {MAX_MESSAGE_BYTES >> 20} MB")


@asynccontextmanager
async def stdio_transport(endpoint: StdioEndpoint, noise: Output) -> AsyncIterator[TransportStreams]:
    """`noise` gets the server's stderr, and any line on its stdout that is no message."""
    received, to_client = anyio.create_memory_object_stream[SessionMessage | Exception]()
    from_client, to_send = anyio.create_memory_object_stream[SessionMessage]()
    program = ExitStack()
    try:
        with received, to_client, from_client, to_send:
            pipes = await to_thread.run_sync(program.enter_context, endpoint.spawn())
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(_read, pipes, received, noise)
                tasks.start_soon(_write, pipes, to_send)
                yield to_client, from_client
                tasks.cancel_scope.cancel()
    finally:
        with anyio.CancelScope(shield=True):
            await to_thread.run_sync(program.close)


async def _read(
    pipes: Pipes, received: MemoryObjectSendStream[SessionMessage | Exception], noise: Output
) -> None:
    buffer = bytearray()
    with received, suppress(OSError, anyio.BrokenResourceError):
        while (frames := await to_thread.run_sync(pipes.receive, 4 * POLL_S)) is not None:
            for descriptor, data in frames:
                if descriptor != STDOUT:
                    noise.write(data)
                    continue
                for line in _whole_lines(buffer, data):
                    try:
                        message = jsonrpc_message_adapter.validate_json(line.decode(errors="replace"))
                    except ValueError:
                        noise.write(line + b"\n")
                    else:
                        await received.send(SessionMessage(message))
        noise.write(bytes(buffer))


def _whole_lines(buffer: bytearray, data: bytes) -> Iterator[bytes]:
    """Yield the lines that `data` completes, and leave the rest in `buffer`."""
    for index, part in enumerate(data.split(b"\n")):
        if index:
            yield bytes(buffer)
            buffer.clear()
        buffer += part
        if len(buffer) > MAX_MESSAGE_BYTES:
            raise MessageTooLargeError


async def _write(pipes: Pipes, to_send: MemoryObjectReceiveStream[SessionMessage]) -> None:
    async for each in to_send:
        line = each.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
        with suppress(OSError):  # If the server has ended, the reader will tell the client.
            await to_thread.run_sync(pipes.send, line, abandon_on_cancel=True)


@asynccontextmanager
async def http_transport(endpoint: HttpEndpoint, noise: Output) -> AsyncIterator[TransportStreams]:
    """`noise` gets the status of each request that failed, which the SDK's errors leave out."""

    async def inspect(response: httpx2.Response) -> None:
        if response.status_code >= 300 and response.request.method == "POST":
            noise.write(f"HTTP {response.status_code} {response.reason_phrase}\n".encode())
        is_stream = response.headers.get("content-type", "").startswith("text/event-stream")
        if not is_stream and isinstance(response.stream, httpx2.AsyncByteStream):
            response.stream = _BoundedBody(response.stream)

    def client(headers: object = None, timeout: object = None, auth: object = None) -> httpx2.AsyncClient:
        # No connection is kept, since a server may close an idle one just as a call is sent on it.
        limits = httpx2.Limits(max_keepalive_connections=0)
        return httpx2.AsyncClient(
            transport=httpx2.AsyncHTTPTransport(uds=str(endpoint.socket), limits=limits),
            headers={"accept-encoding": "identity"},
            timeout=None,
            trust_env=False,
            event_hooks={"response": [inspect]},
        )

    url, limit = endpoint.url, MAX_MESSAGE_BYTES
    if endpoint.transport == "sse":
        async with sse_client(url, httpx_client_factory=client, max_sse_event_size=limit) as streams:
            yield streams
    else:
        async with (
            client() as http,
            streamable_http_client(url, http_client=http, max_sse_event_size=limit) as streams,
        ):
            yield streams


class _BoundedBody(httpx2.AsyncByteStream):
    def __init__(self, body: httpx2.AsyncByteStream) -> None:
        self._body = body

    async def __aiter__(self) -> AsyncIterator[bytes]:
        size = 0
        async for chunk in self._body:
            if (size := size + len(chunk)) > MAX_MESSAGE_BYTES:
                raise MessageTooLargeError
            yield chunk

    async def aclose(self) -> None:
        await self._body.aclose()
