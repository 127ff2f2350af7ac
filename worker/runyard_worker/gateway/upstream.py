"""Makes one call to the provider, reads its answer as it arrives, and notices if it hangs.

Only the model's output shows that a provider is at work. Comments, pings and opening events do not. If the
provider is silent:

- For 900 s: The request is sent again, and the agent gets that time back.
- Until the agent's own client gives up: The agent gets that time back. If it stops there, the attempt ends
  with the cause `provider`.
- When the session's time runs out: The agent is stopped, and the request stays open. If the model then
  answers, the stop reason is `timeout`. If it hangs, the attempt ends with the cause `provider`.
- For over half of a session that then runs out of time: The attempt ends with the cause `provider`.

At the time limit, a hang is a silence of `RUNYARD_PROVIDER_PATIENCE_S` or of twice the session's longest
earlier one, whichever is longer, but at most half the limit.
"""

import asyncio
import json
import socket
import time
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace
from urllib.request import getproxies

import aiohttp

from runyard_core.results.causes import UnscoredError
from runyard_core.results.flags import SCRIPTED_FLAG
from runyard_worker.gateway.call import UpstreamCall
from runyard_worker.gateway.delivery import Delivery
from runyard_worker.gateway.ledger import Ledger
from runyard_worker.gateway.screening import ScreenedRequest
from runyard_worker.gateway.signals import ProviderSignal
from runyard_worker.gateway.waiting import uninterrupted
from runyard_worker.llm import sse
from runyard_worker.llm.defects import defect
from runyard_worker.llm.streams import StreamReader
from runyard_worker.llm.types import Reasoning, Text, ToolCall
from runyard_worker.llm.values import as_dict, parse_json
from runyard_worker.providers.base import HttpRequest

MAX_REPLY_BYTES = sse.MAX_EVENT_BYTES
"""The most in a plain reply, in one event, and in all the content of a stream."""
MAX_STREAM_BYTES = 8 * MAX_REPLY_BYTES
MAX_SILENCE_S = 900.0
# After the finish reason only the usage is still to come, and some servers never end the stream.
_MAX_SILENCE_AT_END_S = 5
_NAMED_SILENCE_S = 6
_KEEP_ALIVE_S = 60


def provider_client() -> aiohttp.ClientSession:
    async def mark_sent(_session: object, context: SimpleNamespace, _parameters: object) -> None:
        context.trace_request_ctx["call"].sent_at = time.monotonic()

    trace = aiohttp.TraceConfig()
    trace.on_request_headers_sent.append(mark_sent)
    # aiohttp holds the headers back for the body, which a busy worker may write much later.
    trace.on_request_chunk_sent.append(mark_sent)
    return aiohttp.ClientSession(
        connector=aiohttp.TCPConnector(limit=0, socket_factory=_kept_alive_socket),
        cookie_jar=aiohttp.DummyCookieJar(),
        timeout=aiohttp.ClientTimeout(total=None, sock_connect=20),
        trace_configs=[trace],
        # This also makes aiohttp read credentials from ~/.netrc, so it is on only for a proxy.
        trust_env=bool(getproxies().keys() - {"no"}),
    )


def _kept_alive_socket(address: aiohttp.AddrInfoType) -> socket.socket:
    """Routers drop a connection that is idle for as long as a model may think."""
    connection = socket.socket(*address[:3])
    connection.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, True)
    if hasattr(socket, "TCP_KEEPIDLE"):
        connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_KEEPIDLE, _KEEP_ALIVE_S)
    return connection


class Upstream:
    def __init__(
        self,
        request: ScreenedRequest,
        ledger: Ledger,
        call: UpstreamCall,
        delivery: Delivery,
        on_progress: Callable[[UpstreamCall], None],
    ) -> None:
        self._sent, self._provider = request.sent, request.route.provider
        self._ledger, self._call, self._delivery, self._on_progress = ledger, call, delivery, on_progress
        self._reader: StreamReader | None = None
        self._is_concluded = False

    async def send(self, client: aiohttp.ClientSession) -> None:
        """Make the call, and record in it what comes of it."""
        with self._ledger.clock.paused():  # A command may have to fetch the key.
            request = await self._provider.prepare(self._sent)
        self._call.active_at = time.monotonic()
        reading = asyncio.create_task(self._post(client, request))
        self._ledger.open_requests += 1
        try:
            await self._watch(reading)
            self._conclude()
        except asyncio.CancelledError:
            await uninterrupted(self._await_sign_of_life(reading))
            raise
        finally:
            self._ledger.open_requests -= 1
            reading.cancel()
            await uninterrupted(asyncio.gather(reading, return_exceptions=True))
            if self._reader and not self._is_concluded:
                partial = self._sent.wire.decode_reply(self._reader.body())
                self._call.reply = replace(partial, ending=None)

    async def _watch(self, reading: asyncio.Task[None]) -> None:
        """Wait for the answer, unless the provider stays silent for too long."""
        with self._ledger.policy.lease.holdups.waiting(None) as silence:
            while not (await asyncio.wait([reading], timeout=1))[0]:
                silence.what = "waiting for the model's reply" if self._silent_s > _NAMED_SILENCE_S else None
                is_ending = bool(self._reader and self._reader.is_ending)
                if self._silent_s > (_MAX_SILENCE_AT_END_S if is_ending else MAX_SILENCE_S):
                    if is_ending:  # The reply is whole, but this silence has used the agent's time too.
                        self._call.note_activity()
                    else:
                        self._call.fail(f"the provider was silent for {self._silent_s:.0f} s")
                    return
        try:
            reading.result()
        except sse.EventTooLargeError:
            raise self._too_large() from None
        except (aiohttp.ClientError, OSError) as error:
            if not (self._reader and self._reader.is_ending):
                self._call.fail(self._provider.scrub(f"{type(error).__name__}: {error}".encode()).decode())

    async def _await_sign_of_life(self, reading: asyncio.Task[None]) -> None:
        """If the session's time is up, keep the call open until it is clear whether the provider hangs."""
        silences, lease, active_at = self._ledger.silences, self._ledger.policy.lease, self._call.active_at
        if silences.hang_after_s is None:
            return
        while not (reading.done() or self._call.active_at != active_at or self._delivery.is_writing):
            silences.final_s = max(silences.final_s, self._silent_s)
            if silences.final_s >= silences.hang_after_s or lease.lost or lease.in_doubt:
                return
            await asyncio.wait([reading], timeout=0.05)

    @property
    def _silent_s(self) -> float:
        return 0 if self._delivery.is_writing else self._call.silent_s

    async def _post(self, client: aiohttp.ClientSession, request: HttpRequest) -> None:
        call = self._call
        async with client.post(
            request.url,
            params=request.query,
            data=request.data,
            headers=request.headers,
            allow_redirects=False,
            trace_request_ctx={"call": call},
        ) as response:
            call.status = response.status
            call.headers = {name.lower(): value for name, value in response.headers.items()}
            if call.is_scripted:
                self._ledger.flags.add(SCRIPTED_FLAG)
            if response.status == 200 and response.content_type == "text/event-stream":
                await self._read_stream(response)
            else:
                await self._read_body(response)

    async def _read_body(self, response: aiohttp.ClientResponse) -> None:
        body = bytearray()
        async for chunk in response.content.iter_any():
            body += chunk
            if len(body) > MAX_REPLY_BYTES:
                raise self._too_large()
        self._call.body = bytes(body)
        self._call.note_activity()

    async def _read_stream(self, response: aiohttp.ClientResponse) -> None:
        call, delivery, stream_bytes = self._call, self._delivery, 0
        reader = self._reader = self._sent.wire.stream_reader()
        async for event in sse.events(response.content.iter_any()):
            pieces = reader.read(event)
            if reader.error:
                delivery.end_with(self._provider.scrub(event))
            if reader.error or reader.damage:
                return
            stream_bytes += len(event)
            call.output_characters += sum(map(_length, pieces))
            in_memory = max(call.output_characters, delivery.held_bytes)
            if in_memory > MAX_REPLY_BYTES or stream_bytes > MAX_STREAM_BYTES:
                raise self._too_large()
            if pieces:
                call.note_activity()
                self._on_progress(call)
            await delivery.relay(event, pieces, reader, call)
            if reader.is_over:
                call.note_activity()
                return
            if pieces:
                call.active_at = time.monotonic()  # The time that the agent took to read is no silence.

    def _conclude(self) -> None:
        """Decode what has arrived, and name the fault if it is not a whole reply."""
        call, wire, reader = self._call, self._sent.wire, self._reader
        self._is_concluded = True
        body = reader.body() if reader else as_dict(parse_json(call.body))
        if call.status == 200:
            call.reply = wire.decode_reply(body)
            call.output_characters = call.output_characters or sum(map(_length, call.reply.message.parts))
        error = (reader and reader.error) or call.reply.error
        if reader:
            call.body = json.dumps(error or body).encode()
        if error or (call.status != 200 and not call.fault):
            call.body = self._provider.scrub(call.body)
            stated = self._provider.scrub(json.dumps(error).encode()) if error else call.body
            call.fault = ProviderSignal.parse(call.status, call.headers, stated)
        elif call.fault:
            return
        elif not (reader or call.reply.message.parts or call.reply.finish_reason):
            # It is no reply at all, and may be a proxy's page or an error in a shape of its own.
            call.body = self._provider.scrub(call.body)
            call.fault = ProviderSignal.parse(call.status, call.headers, call.body)
        elif reader and not (reader.is_ending or reader.damage):
            call.fail("the stream was cut before its end")
        elif problem := (reader and reader.damage) or defect(call.reply, wire, self._sent.body):
            call.fail(problem)

    def _too_large(self) -> Exception:
        message = f"a reply is larger than the gateway's limit of {MAX_REPLY_BYTES >> 20} MB"
        self._call.fail(message)
        return self._ledger.end(UnscoredError("provider", message))


def _length(part: object) -> int:
    if isinstance(part, ToolCall):
        return len(part.arguments)
    return len(part.text) if isinstance(part, Text | Reasoning) else 0
